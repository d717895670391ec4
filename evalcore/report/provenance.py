"""A run's manifest and findings as tables."""

from evalcore.analysis.summary import source
from evalcore.display import NOT_RECORDED, Table
from evalcore.run.findings import FINDINGS
from evalcore.run.manifest import Manifest


def manifest_table(manifest: Manifest) -> Table:
    """Inputs go by name: their paths say more about a machine than about the run."""
    rules = manifest["rules"]
    mapped = [f"{label} → {to or '(dropped)'}" for label, to in rules["label_map"].items()]
    settings = [
        name if value is True else f"{name} {value}"
        for name, value in rules.items()
        if value and name not in ("label_map", "ignore_words")
    ]
    rows = {
        "Run": manifest["id"],
        "Created": f"{manifest['created']}, by evalcore {manifest['evalcore_version']}",
        "Run format": manifest["format_version"],
        "Documents": f"{manifest['documents']:,}, paired by {manifest['pairing']}",
        "Annotation version": manifest["annotation_version"],
        "Tokenizer version": manifest["tokenizer_version"],
        "Model digest": manifest["model_digest"],
        "Gold fingerprint": manifest["gold_fingerprint"],
    }
    for side, info in manifest["inputs"].items():
        rows[side.capitalize()] = source(info)
        rows[f"{side.capitalize()} digest"] = info["digest"]
    rows["Scoring rules"] = ", ".join(settings)
    rows["Label map"] = ", ".join(mapped) or "none"
    if "parent" in manifest:
        rows["Parent run"] = manifest["parent"]
    if corrections := manifest.get("corrections"):
        rows |= {"Corrections": corrections["name"], "Corrections digest": corrections["digest"]}
    if "ignore_words" in rules:
        rows["Ignored words"] = ", ".join(rules["ignore_words"])
    for name, stored in manifest.get("tables", {}).items():
        rows[f"{name}.parquet"] = stored["digest"]
    return Table(("Entry", "Value"), [(k, str(v or NOT_RECORDED)) for k, v in rows.items()])


def findings_table(manifest: Manifest) -> Table:
    rows = [
        (name.replace("_", " ").capitalize(), f"{count:,}", FINDINGS.get(name, ""))
        for name, count in manifest["findings"].items()
    ]
    return Table(("Finding", "Count", "Meaning"), rows)
