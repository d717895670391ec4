"""Time the scoring of redacted text beside that of the offsets it was made from.

Run as a program, this writes the texts: python -m benchmarking.redacted GOLD PREDICTIONS STYLE OUT
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarking.bench import Bench, require, show

_DOCUMENTS_IN_1_MB = 1_000
_NAMES = ("Orla", "Benedikt", "Mirela", "Okonkwo", "Zielak")
_STYLES: dict[str, Callable[[str, int], str]] = {
    "tags": lambda name, size: f"<{name}>",
    "stars": lambda name, size: "*" * size,
    "chat": lambda name, size: f"[{name}]",
    "deletion": lambda name, size: "",
    "surrogates": lambda name, size: f"{_NAMES[size % 5]} {_NAMES[len(name) % 5]}",
    "unlike": lambda name, size: "",
}


def redacted(bench: Bench, size: int) -> None:
    """Time redacted text from files to result, without imports."""
    styles = [style for style in _STYLES if style != "unlike"]
    _measure(bench, "", bench.inputs(size), styles)
    for megabytes in (1, 4):
        inputs = bench.inputs(megabytes * _DOCUMENTS_IN_1_MB, "long-")
        _measure(bench, f"one text of {megabytes} MB, ", inputs, ["tags", "surrogates", "unlike"])


def _measure(bench: Bench, label: str, inputs: tuple[Path, Path], styles: list[str]) -> None:
    """Time each style of redaction, and check that it leaks what its offsets leak."""
    gold, predictions = inputs
    offsets = bench.work("with_evalcore", gold, predictions).output
    expected = offsets["report"]["micro"]["fully_masked"]
    show(f"{label}offsets", f"{offsets['seconds']:.2f} s ({offsets['cpu']:.2f} s of CPU)")
    for style in styles:
        texts = predictions.with_name(f"{style}-{predictions.name}")
        if not texts.exists():
            command = [sys.executable, "-m", __name__, gold, predictions, style, texts]
            subprocess.run(list(map(str, command)), check=True, env=bench.environment)
        rounds = [bench.work("with_evalcore", gold, texts) for _ in range(bench.repeats)]
        report = rounds[0].output["report"]
        invented = expected["gt_matched"] - report["micro"]["fully_masked"]["gt_matched"]
        if style == "unlike":
            require(report["findings"]["rewritten_documents"], "another text passed as redacted")
        else:
            require(0 <= invented <= expected["gt_total"] / 200, f"{style} adds {invented} leaks")
        seconds, cpu = (median(run.output[key] for run in rounds) for key in ("seconds", "cpu"))
        share = f"{cpu:.2f} s of CPU, {cpu / offsets['cpu']:.0f} times the offsets"
        show(label + style, f"{seconds:.2f} s ({share}), {rounds[0].megabytes:,.0f} MB")


def _write(gold: str, predictions: str, style: str, out: str) -> None:
    """Write each gold text with its predicted spans replaced in the given style."""
    lines = Path(predictions).read_text(encoding="utf-8").splitlines()
    spans = {record["document_id"]: record["entities"] for record in map(json.loads, lines)}
    with Path(out).open("w", encoding="utf-8") as file:
        for record in map(json.loads, Path(gold).read_text(encoding="utf-8").splitlines()):
            name, text, parts, done = record["document_id"], record["text"], [], 0
            for span in sorted(spans[name], key=lambda span: (span["start"], -span["end"])):
                if (start := max(span["start"], done)) < (end := span["end"]):
                    parts += [text[done:start], _STYLES[style](span["entity_type"], end - start)]
                    done = end
            redacted_text = "".join(parts) + text[done:]
            if style == "chat":
                redacted_text = f"Here is the text:\n```\n{redacted_text}\n```"
            elif style == "unlike":
                redacted_text = text[::-1]
            file.write(json.dumps({"document_id": name, "redacted_text": redacted_text}) + "\n")


if __name__ == "__main__":
    _write(*sys.argv[1:])
