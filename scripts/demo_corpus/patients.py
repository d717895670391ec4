"""Invented patients, and the made-up values that fill a template."""

import re
from dataclasses import dataclass
from random import Random

from .vocabulary import Vocabulary

SLOT = re.compile(r"\{(\w+)\}")
LETTERS = "ABDEFGHJLNPRSTUWXY"
NUMBER_RANGES = {"n": (10, 140), "small": (2, 9), "pulse": (56, 104)}
SHARED_FORMATS = {
    "pressure": ["12#/8#", "13#/7#", "11#/6#", "14#/9#"],
    # Some laboratory codes are shaped like record numbers and postcodes on purpose.
    "code": ["@@-####", "@@-######", "@#######", "#####-#"],
    "lot": ["#####", "######", "########"],
    "email": ["{animal}##@example.org", "{mood}.{animal}@example.org"],
    "username": ["{mood}{animal}"],
}
SHARED_WORDS = {
    "mood": ["quiet", "sunny", "brisk", "sleepy", "lucky", "misty"],
    "animal": ["otter", "heron", "badger", "finch", "lynx", "marten"],
}


@dataclass(frozen=True)
class Person:
    given: str
    surname: str
    full_name: str


@dataclass(frozen=True)
class Patient:
    patient_id: str
    female: bool
    person: Person
    contacts: dict[str, Person]
    postcode: str
    details: dict[str, str]


@dataclass(frozen=True)
class Inventor:
    """Draws fictional people, dates and other values from one language's vocabulary."""

    vocabulary: Vocabulary
    random: Random

    def patient(self, patient_id: str) -> Patient:
        female = self.random.random() < 0.5
        postcode = self.value("postcode")
        details = {
            "address": self.value("address", postcode=postcode),
            "birth_date": self.date(1935, 2004),
            **{slot: self.value(slot) for slot in ("id", "email", "username")},
        }
        # Contacts are all women, so that a template needs only one grammatical gender for them.
        contacts = {role: self.person(female=True) for role in ("doctor", "nurse", "relative")}
        return Patient(patient_id, female, self.person(female), contacts, postcode, details)

    def person(self, female: bool) -> Person:
        given = self.value("female" if female else "male")
        suffix = self.vocabulary.option("feminine_suffix", "") if female else ""
        surname = self.value("other_surname") + suffix
        return Person(given, surname, self.value("full_name", given=given, surname=surname))

    def date(self, first_year: int, last_year: int) -> str:
        day, month = self.random.randint(1, 28), self.random.randint(1, 12)
        return self.value(
            "date",
            day=str(day),
            dd=f"{day:02}",
            mm=f"{month:02}",
            month=self.vocabulary.words["month"][month - 1],
            year=str(self.random.randint(first_year, last_year)),
        )

    def value(self, slot: str, /, **known: str) -> str:
        """Return a random value for a template's slot, unless `known` supplies one."""
        if slot in known:
            return known[slot]
        if slot in NUMBER_RANGES:
            return str(self.random.randint(*NUMBER_RANGES[slot]))
        if words := self.vocabulary.words.get(slot, SHARED_WORDS.get(slot)):
            return self.random.choice(words)
        if slot == "other_surname":
            return self.value("stem") + self.value("surname_ending")
        if slot == "town":
            return self.value("stem") + self.value("town_ending")
        pattern = self.random.choice((SHARED_FORMATS | self.vocabulary.formats)[slot])
        pattern = re.sub("#", lambda _: str(self.random.randrange(10)), pattern)
        pattern = re.sub("@(?!example)", lambda _: self.random.choice(LETTERS), pattern)
        return SLOT.sub(lambda match: self.value(match[1], **known), pattern)
