"""Words, formats and sentence templates of each language, read from `languages/*.toml`.

In a template, `{slot}` is filled in and `[his|her]` follows the patient's sex. In a format,
`#` is a digit and `@` a capital letter.
"""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

PARTLY_UNSEEN_WORDS = ("male", "female", "stem", "drug", "eponym", "sign", "scale")
PARTLY_UNSEEN_SECTIONS = ("history", "course")


@dataclass(frozen=True)
class Vocabulary:
    language: str
    words: dict[str, list[str]]
    formats: dict[str, list[str]]
    sentences: dict[str, list[str]]

    def option(self, name: str, default: str) -> str:
        return self.formats.get(name, [default])[0]

    def for_training(self) -> "Vocabulary":
        """Hold back names, terms and sentences, so that the demo is not a memory test."""
        return replace(
            self,
            words=_hold_back(self.words, PARTLY_UNSEEN_WORDS, one_in=2),
            sentences=_hold_back(self.sentences, PARTLY_UNSEEN_SECTIONS, one_in=3),
        )


def load_vocabulary(language: str) -> Vocabulary:
    path = Path(__file__).parent / "languages" / f"{language}.toml"
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    words = {name: listed.split(", ") for name, listed in tables["words"].items()}
    return Vocabulary(language, words, tables["formats"], tables["sentences"])


def _hold_back(
    lists: dict[str, list[str]], names: tuple[str, ...], one_in: int
) -> dict[str, list[str]]:
    return {
        name: [item for place, item in enumerate(items, 1) if name not in names or place % one_in]
        for name, items in lists.items()
    }
