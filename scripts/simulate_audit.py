"""Plant faults in a copy of the demo's synthetic gold, and count how many the audit lists."""

import argparse
import json
import random
import re
from collections import Counter
from pathlib import Path
from typing import Any

import evalcore

DEMO = Path(evalcore.__file__).parent / "demo"
FAULTS = (
    *("span left out", "wrong type", "ends inside a word", "ends in a space"),
    *("last word left out", "ordinary word marked"),
)
Record = dict[str, Any]
Fault = tuple[str, str, int, int]  # These are its kind, document, start and end.


def planted(seed: int, each: int) -> tuple[list[Record], list[Fault]]:
    """Return a copy of the gold with `each` faults of every kind, and the list of those faults.

    A document gets at most one fault, on a span drawn from all those that can take it.
    """
    draw = random.Random(seed)
    gold = [json.loads(line) for line in (DEMO / "gold.jsonl").read_bytes().splitlines()]
    spans = [(record, span) for record in gold for span in record["entities"]]
    types = sorted({span["entity_type"] for _, span in spans})
    faults: dict[str, Fault] = {}
    for kind in FAULTS:
        wanted = len(faults) + each
        while len(faults) < wanted:
            record, span = draw.choice(spans)
            name = record["document_id"]
            if name not in faults and (place := _plant(kind, record, span, types, draw)):
                faults[name] = (kind, name, *place)
    return gold, list(faults.values())


def _plant(
    kind: str, record: Record, span: Record, types: list[str], draw: random.Random
) -> tuple[int, int] | None:
    """Plant one fault in the record, and return its offsets, or None if it does not fit here."""
    text, start, end = record["text"], span["start"], span["end"]
    if kind == "ordinary word marked":
        return _mark_ordinary_word(record, span["entity_type"], draw)
    if kind == "span left out":
        record["entities"].remove(span)
    elif kind == "wrong type":
        span["entity_type"] = draw.choice([name for name in types if name != span["entity_type"]])
    elif kind == "ends inside a word" and end - start > 1 and text[end - 2 : end].isalnum():
        span["end"] -= 1
    elif kind == "ends in a space" and text[end : end + 1].isspace():
        span["end"] += 1
    elif kind == "last word left out" and " " in text[start:end]:
        span["end"] = text.rindex(" ", start, end)
    else:
        return None
    return start, end


def _mark_ordinary_word(
    record: Record, entity_type: str, draw: random.Random
) -> tuple[int, int] | None:
    """Annotate a random word and return its offsets, or None if it is already annotated."""
    word = draw.choice(list(re.finditer(r"\b\w{3,12}\b", record["text"])) or [None])
    if word is None:
        return None
    start, end = word.span()
    if any(span["start"] < end and start < span["end"] for span in record["entities"]):
        return None
    record["entities"].append({"start": start, "end": end, "entity_type": entity_type})
    return start, end


def listed(gold: list[Record], faults: list[Fault], with_model: bool) -> list[str | None]:
    """Return, for each suspect in order, the kind of planted fault that it newly finds, or None."""
    audit = evalcore.audit(gold, DEMO / "predictions-v2.jsonl" if with_model else None)
    open_faults = {name: (kind, start, end) for kind, name, start, end in faults}
    hits: list[str | None] = []
    for name, start, end in audit.suspects()[["document_id", "start", "end"]].to_numpy():
        _, first, after = open_faults.get(name, (None, 0, 0))
        hits.append(open_faults.pop(name)[0] if start < after and first < end else None)
    return hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="default: %(default)s")
    parser.add_argument("--each", type=int, default=20, help="faults of each kind; default: 20")
    seeds, each = vars(parser.parse_args()).values()
    for with_model in (False, True):
        lists = [listed(*planted(seed, each), with_model) for seed in range(seeds)]
        found = Counter(kind for hits in lists for kind in hits)
        print("With the demo's detector" if with_model else "The gold alone")
        for kind in FAULTS:
            print(f"  {kind:<32}{found[kind]} of {seeds * each}")
        best = [kind for hits in lists for kind in hits[:50]]
        print(f"  {'planted, of the first 50':<32}{sum(map(bool, best))} of {len(best)}")
        print(f"  {'planted, of all suspects':<32}{found.total() - found[None]} of {found.total()}")
        print(f"  {'suspects with nothing planted':<32}{len(listed(*planted(0, 0), with_model))}")


if __name__ == "__main__":
    main()
