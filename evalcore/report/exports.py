"""Export tables as CSV, and a verdict as JUnit XML."""

import csv
import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pandas as pd

from evalcore.decisions.gate import Verdict
from evalcore.display import Table
from evalcore.errors import printable
from evalcore.evaluation import Evaluation
from evalcore.files import PathLike, already_exists, write_new
from evalcore.scorers.published import ProtocolScores

# A formula can also start after a semicolon, where a spreadsheet takes that as the separator.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def to_csv(table: pd.DataFrame) -> str:
    """Strings that a spreadsheet would compute get an apostrophe. Numbers stay numbers."""
    safe = table.rename(columns=_inert)
    for name in safe.columns:
        if not pd.api.types.is_numeric_dtype(safe[name]):
            safe[name] = safe[name].map(_inert, na_action="ignore")
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def write_tables(
    evaluation: Evaluation, folder: PathLike, protocols: ProtocolScores | None = None
) -> None:
    tables = {
        "documents": evaluation.documents,
        "failures": evaluation.failures,
        "metrics": evaluation.metrics,
        "languages": evaluation.slices,
        "recall-by-type": evaluation.recall,
        "recall-by-type-and-language": evaluation.recall_by_type_and_language,
        "causes": evaluation.causes,
        "fix-first": evaluation.fix_first,
        "confusion": evaluation.confusion,
        "boundary-errors": evaluation.boundary_errors,
        "reliability": evaluation.reliability,
    }
    tables |= {"protocols": protocols.to_dataframe} if protocols else {}
    paths = {name: Path(folder) / f"{name}.csv" for name in tables}
    for path in filter(Path.exists, paths.values()):
        raise already_exists(path)
    for name, table in tables.items():
        write_new(paths[name], to_csv(table()))
    report = evaluation.to_dict()
    about = [
        f"Run {report['run']['id']}, contract {evaluation.contract.id}, {evaluation.mode} mode."
    ]
    about += [of["signature"] for of in protocols.to_dict().values()] if protocols else []
    write_new(Path(folder) / "about.txt", "\n".join(map(printable, about + report["notes"])) + "\n")


def _inert(cell: object) -> str:
    return _FORMULA_START.sub(r"\1'", printable(cell))


SIGNATURE = '<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="evalcore gate"'


def junit_xml(verdict: Verdict) -> str:
    """The verdict, whole, and then each rule, as JUnit test cases. Only a pass passes."""
    summary = verdict.summary()
    rules = next(block for block in summary.blocks if isinstance(block, Table))
    cases: list[tuple[str, ...]] = [
        ("Verdict", verdict.verdict, summary.headline, summary.to_text())
    ]
    for (name, *cells), status in zip(rules.rows, rules.tones, strict=True):
        told = [
            f"{title}: {cell}" for title, cell in zip(rules.header[1:], cells, strict=True) if cell
        ]
        cases.append((name, status, "; ".join(told), printable("; ".join(told))))
    failures = sum(status != "pass" for _, status, *_ in cases)
    counts = {"tests": str(len(cases)), "failures": str(failures), "errors": "0"}
    root = Element("testsuites", {"name": "evalcore gate", **counts})
    run = printable(verdict.to_dict()["run"]["name"])
    suite = SubElement(root, "testsuite", {"name": run, **counts})
    seen = Counter[str]()
    for name, status, message, details in cases:
        seen[name] += 1  # CI systems keep one case of each name
        distinct = printable(name if seen[name] == 1 else f"{name} ({seen[name]})")
        case = SubElement(suite, "testcase", classname=f"evalcore.{run}", name=distinct)
        if status == "pass":
            SubElement(case, "system-out").text = details
        else:  # as "skipped", insufficient evidence would show green
            SubElement(case, "failure", type=status, message=printable(message)).text = details
    indent(root)
    return SIGNATURE.partition("\n")[0] + "\n" + tostring(root, "unicode") + "\n"
