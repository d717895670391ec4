"""The checks that find suspects. They read text, and hand back only offsets, types and counts.

A priority runs from 0 to 1 and orders the list; it is no probability. The idea behind each is that
a slip is rare, while a convention repeats.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from evalcore.display import counted, level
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
_TELLING = regex.compile(rf"(?:\w.*?){{3}}|{_UNSPACED}{{2}}", regex.DOTALL)


class Suspect(NamedTuple):
    priority: float
    kind: str
    document: int
    span: Span  # in the gold, or for "add" the one that it lacks
    action: str  # as in a corrections file: "add", "remove" or "change"
    to: Span | None
    evidence: str


@dataclass(frozen=True, repr=False)
class Page:
    """One document."""

    number: int
    text: str
    gold: Sequence[Span]
    confident: dict[Span, float]  # predictions, with their scores

    def marked(self) -> bytearray:
        flags = bytearray(len(self.text))
        for start, end, _ in self.gold:
            flags[start:end] = b"\1" * (end - start)
        return flags

    def string(self, span: Span) -> str:
        return self.text[span[0] : span[1]].strip()

    def cuts(self, at: int) -> bool:
        return at > 0 and bool(_TWO_IN_A_WORD.match(self.text, at - 1))


def suspects_in(pages: Sequence[Page]) -> list[Suspect]:
    types: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for page in pages:
        for span in page.gold:
            types[page.string(span)][span[2]] += 1
    marked = Counter({string: of.total() for string, of in types.items()})
    return [
        *_unmarked_repeats(pages, marked),
        *(suspect for page in pages for suspect in _several_types(page, types)),
        *(suspect for page in pages for suspect in _bad_edges(page, marked)),
        *_confident_predictions(pages),
        *_confident_of_another_type(pages),
    ]


def _unmarked_repeats(pages: Sequence[Page], marked: Counter[str]) -> Iterator[Suspect]:
    found = [(page, span) for page in pages for span in _repeats(page)]
    unmarked = Counter(page.string(span) for page, span in found)
    for page, span in found:
        yes, no = marked[page.string(span)], unmarked[page.string(span)]
        evidence = f"This string: marked {yes:,}, unmarked {no:,}."
        suspect = Suspect(
            yes / (yes + no), UNMARKED_REPEAT, page.number, span, "add", None, evidence
        )
        yield _seconded(suspect, page)


def _repeats(page: Page) -> Iterator[Span]:
    """Whole-word copies of a marked string that no gold span touches, the longest first."""
    taken, text = page.marked(), page.text
    type_of = {page.string(span): span[2] for span in reversed(page.gold)}
    for string in sorted(type_of, key=lambda string: (-len(string), string)):
        start = text.find(string) if _TELLING.search(string) else -1
        while start >= 0:
            end = start + len(string)
            if taken.find(1, start, end) < 0 and not (page.cuts(start) or page.cuts(end)):
                taken[start:end] = b"\1" * len(string)
                yield start, end, type_of[string]
            start = text.find(string, start + 1)


def _several_types(page: Page, types: dict[str, Counter[str]]) -> Iterator[Suspect]:
    for span in page.gold:
        if len(used := types[page.string(span)]) < 2:
            continue
        rival = max(sorted(used.keys() - {span[2]}), key=used.__getitem__)
        to, own = (span[0], span[1], rival), used[span[2]]
        if used[rival] < own or to in page.gold:
            continue
        priority = used[rival] / (used.total() + 1) / own / (2 if span in page.confident else 1)
        evidence = f"This string: {rival} {used[rival]:,}, {span[2]} {own:,}."
        suspect = Suspect(priority, SEVERAL_TYPES, page.number, span, "change", to, evidence)
        yield _seconded(suspect, page)


def _bad_edges(page: Page, marked: Counter[str]) -> Iterator[Suspect]:
    text = page.text
    for span in page.gold:
        start, end, kind = span
        if not (string := page.string(span)):
            yield Suspect(0.95, SPACE_AT_EDGE, page.number, span, "remove", None, "Only space.")
            continue
        start = text.index(string, start)
        end = trimmed_end = start + len(string)
        trimmed_start = start
        while page.cuts(start):
            start -= 1
        while page.cuts(end):
            end += 1
        if (to := (start, end, kind)) == span:
            continue
        if added := end - start - len(string):
            # A number beside its unit, as in "45yo", is often cut on purpose.
            cuts = [at for at in (trimmed_start, trimmed_end) if page.cuts(at)]
            is_seam = all(text[at - 1].isdigit() != text[at].isdigit() for at in cuts)
            whole, cut = marked[page.string(to)], marked[string]
            priority = (whole + 2) / (whole + 2 + cut) / (3 if is_seam else 1)
            evidence = f"The word goes on for {counted(added, 'character')}."
            suspect = Suspect(priority, CUTS_A_WORD, page.number, span, "change", to, evidence)
        else:
            evidence = "It changes no leakage, but no exact match is likely."
            suspect = Suspect(0.6, SPACE_AT_EDGE, page.number, span, "change", to, evidence)
        yield _seconded(suspect, page)


def _confident_predictions(pages: Sequence[Page]) -> Iterator[Suspect]:
    """Ranked by how often the gold bears out such predictions: of the string, else of the type."""
    of_string, of_type = Counter[tuple[str, bool]](), Counter[tuple[str, bool]]()
    found = []
    for page in pages:
        marked = page.marked()
        for span in page.confident:
            on_gold = marked.find(1, span[0], span[1]) >= 0
            of_string[page.string(span), on_gold] += 1
            of_type[span[2], on_gold] += 1
            found += [] if on_gold else [(page, span)]
    for page, span in found:
        right, wrong = of_type[span[2], True], of_type[span[2], False]
        yes, no = of_string[page.string(span), True], of_string[page.string(span), False]
        score = page.confident[span]
        priority = min(score, 1) * (yes + right / (right + wrong)) / (yes + no + 1)
        evidence = f"Score {level(score)}. " if score <= 1 else ""
        evidence += f"Where it is predicted: marked {yes:,}, unmarked {no:,}."
        yield Suspect(priority, CONFIDENT_PREDICTION, page.number, span, "add", None, evidence)


def _confident_of_another_type(pages: Sequence[Page]) -> Iterator[Suspect]:
    """The model has a gold span's bounds. Ranked by how rarely it confuses these two types."""
    agreed, found = Counter[str](), []
    for page in pages:
        predicted = {span[:2]: span for span in page.confident}
        for span in page.gold:
            if span in page.confident:
                agreed[span[2]] += 1
            elif (to := predicted.get(span[:2])) and to not in page.gold:
                found.append((page, span, to))
    confused = Counter((span[2], to[2]) for _, span, to in found)
    for page, span, to in found:
        right, alike = agreed[to[2]], confused[span[2], to[2]]
        if right:  # else the gold may have no such type, and the label only needs mapping
            priority = 0.7 * right / (right + alike) / alike**0.5
            evidence = f"The model's {to[2]} is {span[2]} in the gold {counted(alike, 'time')}."
            yield Suspect(priority, CONFIDENT_PREDICTION, page.number, span, "change", to, evidence)


def _seconded(suspect: Suspect, page: Page) -> Suspect:
    """A model that predicts the very span that is suggested halves the doubt."""
    if (suspect.to or suspect.span) not in page.confident:
        return suspect
    evidence = f"{suspect.evidence} The model agrees."
    return suspect._replace(priority=(1 + suspect.priority) / 2, evidence=evidence)
