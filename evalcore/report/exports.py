"""Export an evaluation's tables as CSV, and a verdict as JUnit XML."""

from __future__ import annotations

import csv
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalcore.display import Table
from evalcore.errors import printable
from evalcore.files import PathLike, already_exists, write_new

if TYPE_CHECKING:
    import pandas as pd

    from evalcore.decisions.gate import Verdict
    from evalcore.evaluation import Evaluation
    from evalcore.scorers.published import ProtocolScores

_XML_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'
# Every JUnit file starts with this text, which is how an earlier one is recognised.
SIGNATURE = _XML_DECLARATION + '<testsuites name="evalcore gate"'
NO_VERDICT = f"""{SIGNATURE} tests="1" errors="1">
  <testsuite name="evalcore gate" tests="1" errors="1">
    <testcase classname="evalcore" name="verdict">
      <error message="The gate stopped without a verdict. See its error message." />
    </testcase>
  </testsuite>
</testsuites>
"""

# A formula can also start after a semicolon, because some spreadsheets take that as the separator.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def to_csv(table: pd.DataFrame) -> str:
    """Return a table as CSV in which no heading or cell can run as a spreadsheet formula."""
    from pandas.api.types import is_numeric_dtype

    safe = table.rename(columns=_escape_formula)
    for name in safe.columns:
        if not is_numeric_dtype(safe[name]):
            safe[name] = safe[name].map(_escape_formula, na_action="ignore")
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _escape_formula(cell: object) -> str:
    return _FORMULA_START.sub(r"\1'", printable(cell))


def write_tables(
    evaluation: Evaluation, folder: PathLike, protocols: ProtocolScores | None = None
) -> None:
    """Write each table to a CSV file in the folder, and what they are about to about.txt."""
    builders = {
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
    if protocols:
        builders["protocols"] = protocols.to_dataframe
    paths = {name: Path(folder) / f"{name}.csv" for name in builders}
    # This is checked first, so that a refusal does not leave old and new tables mixed.
    if existing := [path for path in paths.values() if path.exists()]:
        raise already_exists(existing[0])
    for name, build in builders.items():
        write_new(paths[name], to_csv(build()))

    report = evaluation.to_dict()
    lines = [
        f"Run {report['run']['id']}, contract {evaluation.contract.id}, {evaluation.mode} mode."
    ]
    if protocols:
        lines += [scores["signature"] for scores in protocols.to_dict().values()]
    lines += report["notes"]
    write_new(Path(folder) / "about.txt", "".join(f"{printable(line)}\n" for line in lines))


class _TestCase(NamedTuple):
    name: str
    status: str
    message: str
    details: str


def junit_xml(verdict: Verdict) -> str:
    """Return a verdict as JUnit XML, which most CI systems can display.

    The first test case is the whole verdict, and each rule follows as a case of its own.
    Insufficient evidence is a failure, because CI systems show a skipped test as green.

    Parameters
    ----------
    verdict : Verdict
        The result of `gate`.

    Returns
    -------
    str
        The XML document.

    Examples
    --------
    >>> verdict = evalcore.gate(evalcore.demo_run(), max_leakage=0.001)
    >>> print(evalcore.junit_xml(verdict).splitlines()[1])
    <testsuites name="evalcore gate" tests="2" failures="2" errors="0">
    """
    cases = _test_cases(verdict)
    failures = sum(case.status != "pass" for case in cases)
    counts = {"tests": str(len(cases)), "failures": str(failures), "errors": "0"}
    run_name = printable(verdict.to_dict()["run"]["name"])
    root = Element("testsuites", {"name": "evalcore gate", **counts})
    suite = SubElement(root, "testsuite", {"name": run_name, **counts})
    uses = Counter[str]()
    for case in cases:
        # CI systems keep only one case of each name, so a repeated name gets a number.
        uses[case.name] += 1
        name = case.name if uses[case.name] == 1 else f"{case.name} ({uses[case.name]})"
        element = SubElement(
            suite, "testcase", classname=f"evalcore.{run_name}", name=printable(name)
        )
        if case.status == "pass":
            result = SubElement(element, "system-out")
        else:
            result = SubElement(element, "failure", type=case.status, message=case.message)
        result.text = case.details
    indent(root)
    return _XML_DECLARATION + tostring(root, "unicode") + "\n"


def _test_cases(verdict: Verdict) -> list[_TestCase]:
    summary = verdict.summary()
    cases = [_TestCase("Verdict", verdict.verdict, printable(summary.headline), summary.to_text())]
    rules = next(block for block in summary.blocks if isinstance(block, Table))
    for (name, *cells), status in zip(rules.rows, rules.tones, strict=True):
        columns = zip(rules.header[1:], cells, strict=True)
        message = printable("; ".join(f"{heading}: {cell}" for heading, cell in columns if cell))
        cases.append(_TestCase(name, status, message, message))
    return cases
