"""Rebuild the bundled synthetic demo: write the documents, fit two taggers, and run the detectors.

Everything is seeded, so on one machine only the measured `processing_ms` changes between builds.
"""

import argparse
import json
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from demo_corpus import shapes
from demo_corpus.detector import VERSIONS, Detector
from demo_corpus.documents import Document, demo_documents
from demo_corpus.redactor import redact

# This seed gave the clearest example of four that were tried, so the demo is not start benchmark.
SEED = 3
ANNOTATION_VERSION = "synthetic-1"
BUNDLED_DEMO = Path(__file__).resolve().parents[1] / "evalcore" / "demo"

Record = dict[str, object]


def gold_record(document_id: str, document: Document) -> Record:
    return {
        "document_id": document_id,
        "language": document.language,
        "metadata": {"source": document.source, "patient": document.patient_id, "synthetic": True},
        "text": document.text,
        "entities": [
            {key: value for key, value in asdict(entity).items() if value is not None}
            for entity in document.entities
        ],
    }


def prediction_record(document_id: str, text: str, detector: Detector) -> Record:
    """Run a trained detector on one document, and return its timed predictions."""
    started = time.perf_counter()
    predictions, token_count = detector.detect(text)
    elapsed_ms = (time.perf_counter() - started) * 1000
    return {
        "document_id": document_id,
        "entities": [asdict(span) | {"score": round(span.score, 4)} for span in predictions],
        "token_count": token_count,
        "processing_ms": round(elapsed_ms, 2),
    }


def rules_record(document_id: str, text: str) -> Record:
    """Run the rule-based detector on one document, and return its timed predictions."""
    started = time.perf_counter()
    found = shapes.detect(text)
    elapsed_ms = (time.perf_counter() - started) * 1000
    return {
        "document_id": document_id,
        "entities": [
            {"start": start, "end": end, "entity_type": name} for start, end, name in found
        ],
        "processing_ms": round(elapsed_ms, 3),
    }


def write_jsonl(path: Path, records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for record in records:
            file.write(json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n")


def write_predictions(folder: Path, documents: dict[str, Document]) -> None:
    """Write each detector's predictions, and the file that records their versions."""
    versions: Record = {"annotation_version": ANNOTATION_VERSION}
    for name, version in VERSIONS.items():
        detector = Detector(version, SEED)
        write_jsonl(
            folder / f"predictions-{name}.jsonl",
            (
                prediction_record(document_id, doc.text, detector)
                for document_id, doc in documents.items()
            ),
        )
        versions[name] = {
            "tokenizer_version": version.tagger.tokenizer_version,
            "model_digest": detector.digest(),
        }
    records = (rules_record(document_id, doc.text) for document_id, doc in documents.items())
    write_jsonl(folder / "predictions-rules.jsonl", records)
    versions["rules"] = {"model_digest": shapes.digest()}
    content = json.dumps(versions, indent=2) + "\n"
    (folder / "versions.json").write_text(content, encoding="utf-8", newline="\n")


def write_redacted_text(folder: Path, documents: dict[str, Document]) -> None:
    """Redact each document with the predictions of v2, and write the results."""
    lines = (folder / "predictions-v2.jsonl").read_text(encoding="utf-8").splitlines()
    found = {record["document_id"]: record["entities"] for record in map(json.loads, lines)}
    records: list[Record] = [
        {"document_id": document_id, "redacted_text": redact(document.text, found[document_id])}
        for document_id, document in documents.items()
    ]
    write_jsonl(folder / "predictions-delivered.jsonl", records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=BUNDLED_DEMO, metavar="DIR")
    parser.add_argument("--gold-only", action="store_true", help="do not fit or run the detectors")
    arguments = parser.parse_args()
    folder: Path = arguments.out
    folder.mkdir(parents=True, exist_ok=True)
    documents = {f"doc-{number:03}": doc for number, doc in enumerate(demo_documents(SEED), 1)}
    write_jsonl(
        folder / "gold.jsonl",
        (gold_record(document_id, doc) for document_id, doc in documents.items()),
    )
    if not arguments.gold_only:
        write_predictions(folder, documents)
        write_redacted_text(folder, documents)
    print(f"Wrote {len(documents)} synthetic documents to {folder}")


if __name__ == "__main__":
    main()
