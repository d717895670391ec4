"""Rebuild the synthetic extraction demo: write support messages, fit a tagger, and run it."""

import argparse
from dataclasses import asdict
from pathlib import Path

from demo_corpus.documents import Document
from demo_corpus.support_messages import support_messages
from demo_corpus.tagger import Tagger, TaggerSettings
from make_demo import BUNDLED_DEMO, Record, write_jsonl

MESSAGES = {"en": 170, "de": 110, "es": 80, "fr": 40}
# The tagger sees few French messages, so that the demo has a weak language to find.
TRAINING_MESSAGES = {"en": 36, "de": 24, "es": 20, "fr": 4}
# A tagger gives each token one type, so the nested postcodes need a tagger of their own.
LAYERS = (("ORDER", "INVOICE", "ADDRESS"), ("POSTCODE",))


def gold_record(document_id: str, message: Document) -> Record:
    return {
        "document_id": document_id,
        "language": message.language,
        "metadata": {"synthetic": True},
        "text": message.text,
        "entities": [
            {"start": entity.start, "end": entity.end, "entity_type": entity.entity_type}
            for entity in message.entities
        ],
    }


def prediction_record(document_id: str, text: str, taggers: list[Tagger]) -> Record:
    spans = sorted(span for tagger in taggers for span in tagger.predict(tagger.tokenize(text)))
    entities = [asdict(span) | {"score": round(span.score, 4)} for span in spans]
    return {"document_id": document_id, "entities": entities}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=BUNDLED_DEMO / "extraction", metavar="DIR")
    folder: Path = parser.parse_args().out
    folder.mkdir(parents=True, exist_ok=True)
    numbered = enumerate(support_messages(MESSAGES, seed=1), 1)
    messages = {f"msg-{number:03}": message for number, message in numbered}
    training = support_messages(TRAINING_MESSAGES, seed=2)
    taggers = [Tagger(TaggerSettings("words-1", types, 2, 20, 0.5), training) for types in LAYERS]
    write_jsonl(folder / "gold.jsonl", (gold_record(*item) for item in messages.items()))
    write_jsonl(
        folder / "predictions.jsonl",
        (prediction_record(name, message.text, taggers) for name, message in messages.items()),
    )
    print(f"Wrote {len(messages)} synthetic messages to {folder}")


if __name__ == "__main__":
    main()
