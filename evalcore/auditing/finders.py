"""Find suspects: places where the gold annotation is probably wrong.

The checks read the text but return only offsets, types and counts. Each suspect has a priority
from 0 to 1, which orders the list and is not a probability. Priorities rest on one idea: a mistake
is rare, whereas an annotation convention repeats.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from evalcore.caching import cached
from evalcore.display import counted, level
from evalcore.run.tables import UNLABELED
from evalcore.scorers.matches import Span

UNMARKED_REPEAT, SEVERAL_TYPES = "unmarked repeat", "several types"
CUTS_A_WORD, SPACE_AT_EDGE = "cuts a word", "space at the edge"
CONFIDENT_PREDICTION, DISAGREEMENT = "confident prediction", "disagreement"
KINDS = (
    *(UNMARKED_REPEAT, SEVERAL_TYPES, CUTS_A_WORD),
    *(SPACE_AT_EDGE, CONFIDENT_PREDICTION, DISAGREEMENT),
)

CONFIDENT = 0.8
# Where words are written without spaces, or take particles, a span may begin and end anywhere.
_UNSPACED = r"[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_IN_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]"
_TWO_IN_A_WORD = regex.compile(_IN_WORD + "{2}", regex.V1)
_POSSIBLE_START = regex.compile(rf"(?<!{_IN_WORD})\S|(?!{_IN_WORD})\S", regex.V1)
_LONG_ENOUGH_TO_SEARCH = regex.compile(rf"(?:\w.*?){{3}}|{_UNSPACED}{{2}}", regex.DOTALL)
_MORE_THAN_A_LETTER = regex.compile(rf"\w.*?\w|{_UNSPACED}", regex.DOTALL)


class Suspect(NamedTuple):
    """A likely annotation error, with the correction that would fix it."""

    priority: float
    kind: str
    document: int
    span: Span  # This is a gold span or, when the action is "add", the missing span.
    action: str  # This is "add", "remove" or "change", as in a corrections file.
    to: Span | None
    evidence: str


@dataclass(frozen=True, repr=False)
class AnnotatedText:
    """One document's text, gold spans, and confident predictions with their scores."""

    number: int
    text: str
    gold: Sequence[Span]
    confident: dict[Span, float]

    @cached
    def gold_set(self) -> set[Span]:
        return set(self.gold)

    def marked(self) -> bytearray:
        """Return a flag for each character, set where a gold span covers it."""
        flags = bytearray(len(self.text))
        for start, end, _ in self.gold:
            flags[start:end] = b"\1" * (end - start)
        return flags

    def string(self, span: Span) -> str:
        """Return the text of a span without surrounding whitespace."""
        return self.text[span[0] : span[1]].strip()

    def splits_word(self, at: int) -> bool:
        """Return whether this offset falls inside a word."""
        return at > 0 and bool(_TWO_IN_A_WORD.match(self.text, at - 1))


def suspects_in(documents: Sequence[AnnotatedText]) -> list[Suspect]:
    """Run every check that needs only one annotator's gold."""
    types: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for document in documents:
        for span in document.gold:
            types[document.string(span)][span[2]] += 1
    marked = Counter({string: counts.total() for string, counts in types.items()})
    return [
        *_unmarked_repeats(documents, marked),
        *(suspect for document in documents for suspect in _several_types(document, types)),
        *(suspect for document in documents for suspect in _bad_edges(document, marked)),
        *_confident_predictions(documents, types),
        *_confident_of_another_type(documents),
    ]


def _unmarked_repeats(
    documents: Sequence[AnnotatedText], marked: Counter[str]
) -> Iterator[Suspect]:
    """Yield unannotated copies of strings that are annotated elsewhere in the same document."""
    found = [(document, span) for document in documents for span in _repeats(document)]
    unmarked = Counter(document.string(span) for document, span in found)
    for document, span in found:
        times_marked, times_unmarked = (
            marked[document.string(span)],
            unmarked[document.string(span)],
        )
        evidence = (
            f"This text is annotated {counted(times_marked, 'time')}, "
            f"and left unannotated {counted(times_unmarked, 'time')}."
        )
        suspect = Suspect(
            times_marked / (times_marked + times_unmarked),
            UNMARKED_REPEAT,
            document.number,
            span,
            "add",
            None,
            evidence,
        )
        yield _raise_if_model_agrees(suspect, document)


def _repeats(document: AnnotatedText) -> Iterator[Span]:
    """Yield whole-word copies of annotated strings that no gold span touches, longest first."""
    taken, text = document.marked(), document.text
    type_of = {document.string(span): span[2] for span in reversed(document.gold)}
    # Looking strings up by their first characters reads the text once, however many there are.
    lengths_by_prefix = defaultdict(set)
    for string in filter(_LONG_ENOUGH_TO_SEARCH.search, type_of):
        lengths_by_prefix[string[:2]].add(len(string))
    copies = [
        (-length, string, start)
        for start in (found.start() for found in _POSSIBLE_START.finditer(text))
        if not taken[start]
        for length in lengths_by_prefix.get(text[start : start + 2], ())
        if (string := text[start : start + length]) in type_of and len(string) == length
    ]
    for _, string, start in sorted(copies):
        end = start + len(string)
        is_free = taken.find(1, start, end) < 0 and not document.splits_word(end)
        if is_free and _LONG_ENOUGH_TO_SEARCH.search(string):
            taken[start:end] = b"\1" * len(string)
            yield start, end, type_of[string]


def _several_types(document: AnnotatedText, types: dict[str, Counter[str]]) -> Iterator[Suspect]:
    """Yield gold spans whose string is annotated at least as often with another type."""
    for span in document.gold:
        if len(type_counts := types[document.string(span)]) < 2:
            continue
        other_type = max(sorted(type_counts.keys() - {span[2]}), key=type_counts.__getitem__)
        to, own_count = (span[0], span[1], other_type), type_counts[span[2]]
        if type_counts[other_type] < own_count or to in document.gold_set:
            continue
        priority = (
            type_counts[other_type]
            / (type_counts.total() + 1)
            / own_count
            / (2 if span in document.confident else 1)
        )
        evidence = (
            f"This text is annotated as {other_type} {counted(type_counts[other_type], 'time')}, "
            f"and as {span[2]} {counted(own_count, 'time')}."
        )
        suspect = Suspect(priority, SEVERAL_TYPES, document.number, span, "change", to, evidence)
        yield _raise_if_model_agrees(suspect, document)


def _bad_edges(document: AnnotatedText, marked: Counter[str]) -> Iterator[Suspect]:
    """Yield gold spans that split a word, or that begin or end with whitespace."""
    text = document.text
    for span in document.gold:
        start, end, kind = span
        if not (string := document.string(span)):
            yield Suspect(
                0.95,
                SPACE_AT_EDGE,
                document.number,
                span,
                "remove",
                None,
                "The span holds only whitespace.",
            )
            continue
        start = text.index(string, start)
        end = trimmed_end = start + len(string)
        trimmed_start = start
        while document.splits_word(start):
            start -= 1
        while document.splits_word(end):
            end += 1
        if (to := (start, end, kind)) == span:
            continue
        if added := end - start - len(string):
            # A number beside its unit, as in "45yo", is often cut on purpose.
            splits = [at for at in (trimmed_start, trimmed_end) if document.splits_word(at)]
            between_digit_and_letter = all(
                text[at - 1].isdigit() != text[at].isdigit() for at in splits
            )
            whole, cut = marked[document.string(to)], marked[string]
            priority = (whole + 2) / (whole + 2 + cut) / (3 if between_digit_and_letter else 1)
            evidence = f"The span leaves out {counted(added, 'character')} of a word."
            suspect = Suspect(priority, CUTS_A_WORD, document.number, span, "change", to, evidence)
        else:
            evidence = "Whitespace at the edge of a span makes an exact match unlikely."
            suspect = Suspect(0.6, SPACE_AT_EDGE, document.number, span, "change", to, evidence)
        yield _raise_if_model_agrees(suspect, document)


def _confident_predictions(
    documents: Sequence[AnnotatedText], types: dict[str, Counter[str]]
) -> Iterator[Suspect]:
    """Yield confident predictions that touch no gold span.

    The priority is how often the gold confirms predictions of that string, smoothed towards how
    often it confirms predictions of that type. If the gold never uses the predicted type, the
    suggestion has the type that the gold gives this string elsewhere.
    """
    gold_types = {entity_type for counts in types.values() for entity_type in counts}
    by_string, by_type = Counter[tuple[str, bool]](), Counter[tuple[str, bool]]()
    found = []
    for document in documents:
        marked = document.marked()
        for span in document.confident:
            on_gold = marked.find(1, span[0], span[1]) >= 0
            by_string[document.string(span), on_gold] += 1
            by_type[span[2], on_gold] += 1
            if not on_gold:
                found.append((document, span))
    for document, span in found:
        string, entity_type = document.string(span), span[2]
        if entity_type not in gold_types and types.get(string):
            ((entity_type, _),) = types[string].most_common(1)
        # A lone letter is usually a fragment, such as an initial. A span cannot be added untyped.
        if entity_type == UNLABELED or not _MORE_THAN_A_LETTER.search(string):
            continue
        right, wrong = by_type[span[2], True], by_type[span[2], False]
        confirmed, unconfirmed = (
            by_string[document.string(span), True],
            by_string[document.string(span), False],
        )
        score = document.confident[span]
        priority = (
            min(score, 1) * (confirmed + right / (right + wrong)) / (confirmed + unconfirmed + 1)
        )
        with_score = f" with a score of {level(score)}" if score <= 1 else ""
        evidence = f"The model predicts it{with_score}."
        if (total := confirmed + unconfirmed) > 1:
            evidence += (
                f" The gold confirms {confirmed:,} of {total:,} confident predictions of this text."
            )
        added = (span[0], span[1], entity_type)
        yield Suspect(priority, CONFIDENT_PREDICTION, document.number, added, "add", None, evidence)


def _confident_of_another_type(documents: Sequence[AnnotatedText]) -> Iterator[Suspect]:
    """Yield gold spans that the model confidently predicts with another type.

    The more rarely the model confuses the two types, the higher the priority.
    """
    agreed, found = Counter[str](), []
    for document in documents:
        predicted = {span[:2]: span for span in document.confident}
        for span in document.gold:
            if span in document.confident:
                agreed[span[2]] += 1
            elif (to := predicted.get(span[:2])) and to not in document.gold_set:
                found.append((document, span, to))
    confused = Counter((span[2], to[2]) for _, span, to in found)
    for document, span, to in found:
        right, confusions = agreed[to[2]], confused[span[2], to[2]]
        # If the gold never confirms this type, the label probably just needs mapping.
        if right and to[2] != UNLABELED:
            priority = 0.7 * right / (right + confusions) / confusions**0.5
            evidence = f"The model confidently predicts {to[2]} here"
            if confusions > 1:
                evidence += f", and for {counted(confusions - 1, f'other {span[2]} span')}"
            evidence += "."
            yield Suspect(
                priority, CONFIDENT_PREDICTION, document.number, span, "change", to, evidence
            )


def _raise_if_model_agrees(suspect: Suspect, document: AnnotatedText) -> Suspect:
    """Move the priority halfway to 1 if the model predicts exactly the suggested span."""
    if (suspect.to or suspect.span) not in document.confident:
        return suspect
    evidence = f"{suspect.evidence} The model agrees."
    return suspect._replace(priority=(1 + suspect.priority) / 2, evidence=evidence)
