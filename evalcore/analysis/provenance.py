"""A run's manifest and findings as tables."""

from evalcore.display import NOT_RECORDED, Table, counted
from evalcore.files import Json
from evalcore.run.findings import FINDINGS
from evalcore.run.manifest import Account, Input, Manifest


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
        rows[side.capitalize()] = describe_input(info)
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


def describe_inputs(run: Json) -> str:
    # Data from memory is named after its side already.
    gold, predictions = (
        describe_input(run["inputs"][side]).removeprefix(f"{side} ")
        for side in ("gold", "predictions")
    )
    return f"Gold {gold} and predictions {predictions}, paired by {run['pairing']}."


def describe_input(info: Input) -> str:
    unit = f", {info['offset_unit']} offsets" if info["offset_unit"] else ""
    return f"{info['name']} ({info['format']}{unit})"


def describe_versions(run: Json) -> str:
    names = ("annotation_version", "tokenizer_version", "model_digest")
    listed = ", ".join(f"{name.replace('_', ' ')} {run[name] or NOT_RECORDED}" for name in names)
    return f"Run {run['id']}: {listed}."


def describe_span_counts(side: str, account: Account) -> str:
    terms = [f"{account['scored']:,} scored"]
    terms += [f"{spans:,} {why.replace('_', ' ')}" for why, spans in account["set_aside"].items()]
    return f"{side.capitalize()}: {counted(account['read'], 'span')} read = {' + '.join(terms)}."


def run_headline(manifest: Manifest) -> str:
    sides = manifest["spans"].values()
    read, scored = sum(of["read"] for of in sides), sum(of["scored"] for of in sides)
    findings = sum(map(bool, manifest["findings"].values()))
    return (
        f"{scored:,} of {counted(read, 'span')} read were scored, in "
        f"{counted(manifest['documents'], 'document')}, with {counted(findings, 'finding')}."
    )
