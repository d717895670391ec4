"""Describe where a run came from: its inputs, its manifest, and what was found while reading."""

from evalcore.display import NOT_RECORDED, Table, counted, joined
from evalcore.files import Json
from evalcore.run.findings import FINDINGS
from evalcore.run.manifest import Account, Input, Manifest, task_name


def run_headline(manifest: Manifest) -> str:
    """Say how many predictions, gold spans and documents are scored."""
    gold, predictions = (manifest["spans"][side]["scored"] for side in ("gold", "predictions"))
    return (
        f"This run compares {counted(predictions, 'prediction')} with "
        f"{counted(gold, 'gold span')} in {counted(manifest['documents'], 'document')}."
    )


def describe_inputs(run: Json) -> str:
    """Name the gold and the predictions, and say how their documents were paired."""
    # Data that came from memory is already named after its side.
    gold = describe_input(run["inputs"]["gold"]).removeprefix("gold ")
    predictions = describe_input(run["inputs"]["predictions"]).removeprefix("predictions ")
    return f"Gold {gold} and predictions {predictions}, paired by {run['pairing']}."


def describe_input(source: Input) -> str:
    """Give an input's name, format and offset unit. Its path is left out for privacy."""
    unit = f", {source['offset_unit']} offsets" if source["offset_unit"] else ""
    return f"{source['name']} ({source['format']}{unit})"


def describe_versions(run: Json) -> str:
    """List the annotation version, tokenizer version and model digest of a run."""
    names = ("annotation_version", "tokenizer_version", "model_digest")
    listed = ", ".join(f"{name.replace('_', ' ')} {run[name] or NOT_RECORDED}" for name in names)
    return f"Run {run['id']}: {listed}."


def describe_span_counts(side: str, account: Account) -> str:
    """Say how many of the spans read on one side are scored, and why the others are not."""
    spans = counted(account["read"], "gold span" if side == "gold" else "prediction")
    reasons = [f"{count:,} {why.replace('_', ' ')}" for why, count in account["set_aside"].items()]
    if not reasons:
        return f"The input has {spans}, and none was left out."
    return f"The input has {spans}, of which these were left out: {joined(reasons)}."


def manifest_table(manifest: Manifest) -> Table:
    """Tabulate everything that is needed to repeat a run."""
    entries = {
        "Run": manifest["id"],
        "Created": f"{manifest['created']}, by evalcore {manifest['evalcore_version']}",
        "Run format": manifest["format_version"],
        "Task": task_name(manifest),
        "Mode": manifest["mode"],
        "Documents": f"{manifest['documents']:,}, paired by {manifest['pairing']}",
        "Annotation version": manifest["annotation_version"],
        "Tokenizer version": manifest["tokenizer_version"],
        "Model digest": manifest["model_digest"],
        "Gold fingerprint": manifest["gold_fingerprint"],
    }
    for side, source in manifest["inputs"].items():
        entries[side.capitalize()] = describe_input(source)
        entries[f"{side.capitalize()} digest"] = source["digest"]
    entries["Scoring rules"] = _describe_rules(manifest)
    entries["Label map"] = _describe_label_map(manifest)
    if "parent" in manifest:
        entries["Parent run"] = manifest["parent"]
    if corrections := manifest.get("corrections"):
        entries["Corrections"] = corrections["name"]
        entries["Corrections digest"] = corrections["digest"]
    if "ignore_words" in manifest["rules"]:
        entries["Ignored words"] = ", ".join(manifest["rules"]["ignore_words"])
    for name, stored in manifest.get("tables", {}).items():
        entries[f"{name}.parquet"] = stored["digest"]
    rows = [(name, str(value or NOT_RECORDED)) for name, value in entries.items()]
    return Table(("Entry", "Value"), rows)


def _describe_rules(manifest: Manifest) -> str:
    """List the scoring rules that are set, except those that have a row of their own."""
    return ", ".join(
        name if value is True else f"{name} {value}"
        for name, value in manifest["rules"].items()
        if value and name not in ("label_map", "ignore_words")
    )


def _describe_label_map(manifest: Manifest) -> str:
    pairs = manifest["rules"]["label_map"].items()
    return ", ".join(f"{label} → {mapped or '(dropped)'}" for label, mapped in pairs) or "none"


def findings_table(manifest: Manifest) -> Table:
    """Tabulate what was noticed while reading the inputs, with the meaning of each count."""
    rows = [
        (name.replace("_", " ").capitalize(), f"{count:,}", FINDINGS.get(name, ""))
        for name, count in manifest["findings"].items()
    ]
    return Table(("Finding", "Count", "Meaning"), rows)
