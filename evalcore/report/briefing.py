"""The report's main part, in words for a reader who does not evaluate models."""

from datetime import date

from evalcore.analysis.leaks import slice_table
from evalcore.analysis.recall import type_table
from evalcore.display import NOT_RECORDED, Table, counted, percent
from evalcore.files import Json
from evalcore.languages import language_name
from evalcore.run.manifest import Manifest

MOST_ROWS = 12
TERMS = (
    "An identifier is a stretch of text, such as a name, that the annotation marks as personal. "
    "A document leaks when any character of an identifier is left unmasked, spaces and common "
    "punctuation aside. Over-redaction is the masking of other text. A bound is the worst true "
    "value that fits these documents, and a rule passes only when its bound meets the target."
)
GLOSSARY = Table(
    ("Term", "Meaning"),
    [
        ("Gold", "The annotation that the model is measured against"),
        ("Span, entity", "One stretch of text, annotated or predicted"),
        ("Recall", "The share of the gold that the model finds"),
        ("Precision", "The share of the model's predictions that are right"),
        ("F1", "The harmonic mean of precision and recall"),
        ("Fully masked", "No character of the span leaks"),
        ("Overlap, exact, typed", "A prediction touches the span; has its ends; also has its type"),
        ("Micro", "Counts are added over all documents before dividing"),
        ("95% interval", "The range of true values that fit these documents"),
        ("Threshold", "The lowest score at which a prediction is kept"),
        ("Contract", "The thresholds and policy under which the model runs"),
        ("ECE, Brier", "How far the scores are from true probabilities; 0 is best"),
    ],
)


def subject(name: str, manifest: Manifest, report: Json) -> Table:
    languages = [language_name(code) for code in report["per_language"] if code != "und"]
    spoken = ", ".join(languages) if len(languages) <= MOST_ROWS else f"{len(languages)} languages"
    gold = manifest["inputs"]["gold"]["name"].removeprefix("gold ")
    data = counted(report["documents"], "annotated document") + (spoken and f" in {spoken}")
    version = manifest["annotation_version"] or NOT_RECORDED
    rows = [
        ("Model", f"{name}; digest {manifest['model_digest'] or NOT_RECORDED}"),
        ("Data", f"{data} ({gold}; annotation version {version})"),
        ("Date", f"Scored on {manifest['created'][:10]}, reported on {date.today()}"),
    ]
    return Table(("Subject", "Description"), rows)


def meaning(report: Json, verdict: Json | None) -> str:
    """Two sentences: what was seen, and what follows for a release."""
    leakage = report["leakage"]
    fate = "left readable" if report["mode"] == "redaction" else "not detected"
    counting = f", counting only {verdict['filters']}" if verdict and verdict["filters"] else ""
    if counting and verdict and (whole := verdict["unfiltered"]):
        counting += f"; counting everything, in {whole['documents_with_leaked_chars']:,}"
        counting += f" of {whole['documents']:,}"
    seen = (
        f"In {leakage['documents_with_leaked_chars']:,} of "
        f"{counted(report['documents'], 'test document')} ({percent(leakage['leakage_rate'])}), "
        f"all or part of an identifier was {fate}{counting}."
    )
    return f"{seen} {_consequence(verdict)}"


def _consequence(verdict: Json | None) -> str:
    if verdict is None:
        return "No release rule was given, so this report does not say whether that is acceptable."
    if verdict["verdict"] == "fail":
        return "The model misses a rule that was set for it, so it should not be released as it is."
    if verdict["verdict"] == "insufficient":
        return (
            "No rule is missed, but these documents do not prove that all of them hold, so they "
            "do not yet justify a release."
        )
    if not any(rule["rule"].startswith("max_leakage") for rule in verdict["rules"]):
        return "The model meets every rule that was set, but none limits how many documents leak."
    return (
        "The model meets every rule that was set, with a margin for chance, so by those rules it "
        "can be released for documents like these."
    )


def weakest_types(report: Json) -> Table:
    rows = [row[:4] for row in type_table(report).rows[:MOST_ROWS]]
    return Table(("Kind of identifier", "In the test", "Fully masked", "Likely range"), rows)


def leakiest(field: str, cells: Json) -> Table:
    rows = [
        (language_name(name) if field == "language" else name, documents, rate, likely)
        for name, documents, _, rate, likely, *_ in slice_table(field, cells).rows[:MOST_ROWS]
    ]
    return Table((field.capitalize(), "Documents", "Leaking", "Likely range"), rows)


def worst_first(total: int) -> str:
    cut = f"the worst {MOST_ROWS} of {total:,}" if total > MOST_ROWS else "the worst first"
    return f"{cut}. The likely range is a 95% interval."
