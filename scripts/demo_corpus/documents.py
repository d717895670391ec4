"""Synthetic clinical documents. Gold spans are recorded as the templates are filled in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from random import Random

from .patients import SLOT, Inventor, Patient
from .vocabulary import Vocabulary, load_vocabulary

DOCUMENTS_PER_LANGUAGE = {"en": 230, "de": 150, "es": 115, "ru": 85, "ja": 20}
SOURCE_WEIGHTS = {
    "phone_note": 26,
    "progress_note": 24,
    "clinic_letter": 24,
    "lab_report": 16,
    "discharge_letter": 10,
}
DAYS_IN_HOSPITAL = (2, 2, 3, 4, 6, 9, 24)
# These sections appear in the demo, once for each language listed, but never in training.
RARE_CASES = {
    "thread": ("en", "de", "ru", "ru", "ru"),
    "notable_date": ("en", "es"),
    "uncued_birth_date": ("en", "de"),
    "hurried": ("en",),
}
RARE_CASE_SOURCES = {"thread": "portal_message", "hurried": "phone_note"}
DETAIL_TYPES = {
    "address": "ADDRESS",
    "birth_date": "BIRTH_DATE",
    "email": "EMAIL",
    "id": "ID",
    "username": "USERNAME",
}
BY_SEX = re.compile(r"\[([^|\]]*)\|([^\]]*)\]")


@dataclass(frozen=True)
class Entity:
    start: int
    end: int
    entity_type: str
    entity_id: str | None = None


@dataclass
class Document:
    language: str
    source: str
    patient_id: str
    text: str = ""
    entities: list[Entity] = field(default_factory=list)


@dataclass(frozen=True)
class Writer:
    """Appends sentences to one document, and annotates the identifiers in them."""

    document: Document
    patient: Patient
    inventor: Inventor
    annotate_every_date: bool

    def write(self, rare_section: str | None) -> Document:
        """Write the whole document in the form that its source has, and return it."""
        source, random = self.document.source, self.inventor.random
        if source == "phone_note":
            self.paragraph((rare_section, 1) if rare_section else ("call", random.randint(1, 2)))
        elif source == "portal_message":
            self.paragraph(("thread", 1))
        elif source == "progress_note":
            self.paragraph(("course", random.randint(1, 5)), ("plan", random.randint(0, 1)))
        elif source == "lab_report":
            self.paragraph(("subject", 1))
            self.paragraph(("result", random.randint(2, 4)), gap="\n")
        else:
            self.letter(rare_section)
        return self.document

    def letter(self, rare_section: str | None) -> None:
        random = self.inventor.random
        self.paragraph(("letterhead", 1))
        self.paragraph(("subject", 1))
        self.paragraph(("opening", 1), ("history", random.randint(1, 4)))
        if rare_section:
            self.paragraph((rare_section, 1))
        if self.document.source == "discharge_letter":
            day_heading = self.inventor.vocabulary.option("day_heading", "{}: ")
            for day in range(1, random.choice(DAYS_IN_HOSPITAL) + 1):
                self.paragraph(("course", random.randint(2, 5)), heading=day_heading.format(day))
        else:
            self.paragraph(("course", random.randint(2, 5)))
        self.paragraph(("plan", random.randint(1, 3)))
        self.paragraph(("signature", 1))

    def paragraph(
        self, *sections: tuple[str, int], gap: str | None = None, heading: str = ""
    ) -> None:
        """Append a paragraph with the given number of random sentences from each section."""
        vocabulary = self.inventor.vocabulary
        separator = ("\n\n" if self.document.text else "") + heading
        for section, sentence_count in sections:
            templates = vocabulary.sentences[section]
            for template in self.inventor.random.sample(
                templates, min(sentence_count, len(templates))
            ):
                self.document.text += separator
                self.sentence(template)
                separator = gap or vocabulary.option("sentence_gap", " ")

    def sentence(self, template: str) -> None:
        """Append one template with its slots filled in."""
        template = BY_SEX.sub(r"\2" if self.patient.female else r"\1", template)
        first_words, *rest = SLOT.split(template)
        self.document.text += first_words
        for place, (slot, words) in enumerate(zip(rest[::2], rest[1::2], strict=True)):
            value, entity_type, entity_id = self.fill(slot)
            if slot == "drug" and place == 0 and not first_words:
                value = value.capitalize()
            if entity_type:
                self.annotate(value, entity_type, entity_id)
            self.document.text += value + words

    def annotate(self, value: str, entity_type: str, entity_id: str | None) -> None:
        """Annotate a value that is about to be appended, and the postcode inside an address."""
        start = len(self.document.text)
        self.document.entities.append(Entity(start, start + len(value), entity_type, entity_id))
        if entity_type == "ADDRESS":
            start += value.index(self.patient.postcode)
            end = start + len(self.patient.postcode)
            self.document.entities.append(Entity(start, end, "POSTCODE"))

    def fill(self, slot: str) -> tuple[str, str | None, str | None]:
        """Return a slot's text, its entity type if it is an identifier, and whom it names."""
        patient = self.patient
        patient_names = {
            "patient": patient.person.full_name,
            "given": patient.person.given,
            "given_lower": patient.person.given.lower(),
            "surname": patient.person.surname,
        }
        if slot in patient_names:
            return patient_names[slot], "PERSON", patient.patient_id
        if slot in patient.contacts:
            return patient.contacts[slot].full_name, "PERSON", f"{patient.patient_id}-{slot}"
        if slot in DETAIL_TYPES:
            return patient.details[slot], DETAIL_TYPES[slot], None
        if slot in ("date", "notable_date"):
            annotated = slot == "notable_date" or self.annotate_every_date
            return self.inventor.date(2019, 2025), "OTHER_DATE" if annotated else None, None
        entity_type = slot.upper() if slot in ("phone", "organization") else None
        return self.inventor.value(slot), entity_type, None


def demo_documents(seed: int) -> list[Document]:
    """Return the documents that are scored. A date is gold only if it identifies someone."""
    patient_ids = (f"p{number:03}" for number in count(1))
    documents: list[Document] = []
    for language, total in DOCUMENTS_PER_LANGUAGE.items():
        rare_sections = [
            section
            for section, languages in RARE_CASES.items()
            for _ in range(languages.count(language))
        ]
        vocabulary = load_vocabulary(language)
        random = Random(f"demo {seed} {language}")
        documents += _write(vocabulary, random, patient_ids, total, rare_sections, training=False)
    Random(seed).shuffle(documents)
    return documents


def training_documents(seed: int, per_language: int) -> list[Document]:
    """Return other patients' documents, from part of the vocabulary, with all dates annotated."""
    patient_ids = (f"t{number}" for number in count(1))
    documents: list[Document] = []
    for language in DOCUMENTS_PER_LANGUAGE:
        vocabulary = load_vocabulary(language).for_training()
        random = Random(f"training {seed} {language}")
        documents += _write(vocabulary, random, patient_ids, per_language, [], training=True)
    return documents


def _write(
    vocabulary: Vocabulary,
    random: Random,
    patient_ids: Iterator[str],
    total: int,
    rare_sections: list[str],
    *,
    training: bool,
) -> list[Document]:
    """Write `total` documents in one language, starting with those for the rare sections."""
    inventor = Inventor(vocabulary, random)
    documents: list[Document] = []

    def add(patient: Patient, source: str, rare_section: str | None = None) -> None:
        document = Document(vocabulary.language, source, patient.patient_id)
        documents.append(Writer(document, patient, inventor, training).write(rare_section))

    for section in rare_sections:
        source = RARE_CASE_SOURCES.get(section, "clinic_letter")
        add(inventor.patient(next(patient_ids)), source, section)
    while len(documents) < total:
        patient = inventor.patient(next(patient_ids))
        visits = min(random.randint(1, 3), total - len(documents))
        for source in random.choices(list(SOURCE_WEIGHTS), list(SOURCE_WEIGHTS.values()), k=visits):
            add(patient, source)
    return documents
