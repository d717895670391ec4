"""Follow the leakage and over-redaction of runs in the order in which they were scored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from evalcore.analysis import extraction
from evalcore.analysis.caveats import attributed
from evalcore.analysis.frames import table
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.core.bounds import ratio
from evalcore.decisions.members import Subjects, each_member, notes_on_leakage
from evalcore.decisions.result import ResultWithNotes, given_arguments
from evalcore.display import Summary, Table, interval, percent, whole
from evalcore.errors import Spelling, as_flag
from evalcore.files import Json
from evalcore.run.data import Names, RunEvaluation

if TYPE_CHECKING:
    import pandas as pd

# A table shows those of these figures that its runs have, each with its title and format.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "name": ("Run", str),
    "created": ("Scored (UTC)", lambda time: time[:16].replace("T", " ")),
    "precision": ("Precision", percent),
    "recall": ("Recall", percent),
    "f1": ("F1", percent),
    "wrong_documents": ("Wrong documents", whole),
    "wrong_rate": ("Share wrong", percent),
    "documents_with_leaked_chars": ("Leaking documents", whole),
    "leakage_rate": ("Leakage", percent),
    "interval": ("95% interval", interval),
    "leaked_spans": ("Leaked spans", whole),
    "over_redaction": ("Over-redaction", percent),
}


class History(ResultWithNotes):
    """The leakage and over-redaction of runs over time, as returned by `history`.

    For extraction runs, it follows exact precision, recall and F1, and the wrong documents.
    """

    _documented = ("runs", "to_dict")

    def __init__(
        self, members: Iterable[tuple[str, RunEvaluation]], *, in_order: bool = False
    ) -> None:
        """Sort the members by when they were scored, unless they are already `in_order`."""
        self._rows: list[Json] = []
        notes = {}
        # Members are opened one at a time and not kept, so that a long history fits in memory.
        for name, member in members:
            notes[name] = notes_on_leakage(member)
            self.task = task_of(member)
            self._rows.append(_row(name, member))
        if not in_order:
            self._rows.sort(key=lambda row: (row["created"], row["name"]))
        self.notes = attributed(notes)

    def runs(self) -> pd.DataFrame:
        """Return one row for each run, oldest first, with its leakage and over-redaction."""
        return table([list(row.values()) for row in self._rows], list(self._rows[0]))

    def to_dict(self) -> Json:
        """Return the object that `evalcore history --json` prints."""
        return {"runs": [dict(row) for row in self._rows], "notes": list(map(str, self.notes))}

    def summary(self, spelling: Spelling = as_flag) -> Summary:
        blocks: list[str | Table] = [self.table(), *(note.worded(spelling) for note in self.notes)]
        first, last = self._rows[0], self._rows[-1]
        if self.task is EXTRACTION:
            return Summary(
                f"From {first['name']} to {last['name']}, exact F1 went from "
                f"{percent(first['f1'])} to {percent(last['f1'])}, and wrong documents from "
                f"{first['wrong_documents']:,} to {last['wrong_documents']:,}.",
                blocks,
            )
        leakage, over = (
            f"from {percent(first[key])} to {percent(last[key])}"
            for key in ("leakage_rate", "over_redaction")
        )
        return Summary(
            f"From {first['name']} to {last['name']}, leakage went {leakage}, "
            f"leaked spans from {first['leaked_spans']:,} to {last['leaked_spans']:,}, "
            f"and over-redaction {over}.",
            blocks,
        )

    def table(self) -> Table:
        """Lay out the runs, oldest first."""
        rows = [row | {"interval": [row["low"], row["high"]]} for row in self._rows]
        keys = [key for key in _COLUMNS if key in rows[0]]
        cells = [[_COLUMNS[key][1](row[key]) for key in keys] for row in rows]
        return Table([_COLUMNS[key][0] for key in keys], cells)


def history(
    *runs: Subjects,
    mode: str | None = None,
    group_by: str | None = None,
    languages: Names | None = None,
    gold_types: Names | None = None,
    identifier: str | None = None,
    where: Mapping[str, Names] | None = None,
) -> History:
    """List the leakage and over-redaction of runs on one gold, oldest first.

    Parameters
    ----------
    *runs : Run, Evaluation, path, or a list or mapping of them
        The runs. A path is a stored run or a folder of runs, and a mapping gives their names.
    mode, group_by, languages, gold_types, identifier, where
        These apply to every run, as in `Run.evaluate`.

    Returns
    -------
    History
        One row for each run.

    Examples
    --------
    >>> runs = {"v1": evalcore.demo_run("v1"), "v2": evalcore.demo_run("v2")}
    >>> evalcore.history(runs).runs()["documents_with_leaked_chars"].tolist()
    [56, 10]
    """
    return History(each_member(runs, **given_arguments(locals(), besides=("runs",))))


def _row(name: str, member: RunEvaluation) -> Json:
    """Return the figures that a history keeps for one run."""
    outcomes, task = member.outcomes, task_of(member)
    (rate,) = member.breakdown().document_rate(task.document_fails(outcomes))
    identity = {
        "name": name,
        "run": member.run.id,
        "created": member.run.manifest["created"],
        "documents": member.index.size,
    }
    if task is EXTRACTION:
        return identity | extraction.totals(member) | {"low": rate.low, "high": rate.high}
    over_redacted = int(outcomes.char_fp.sum())
    return identity | {
        "documents_with_leaked_chars": rate.numerator,
        "leakage_rate": rate.value,
        "low": rate.low,
        "high": rate.high,
        "leaked_spans": int(outcomes.leaks.sum()),
        "over_redacted_chars": over_redacted,
        "over_redaction": ratio(over_redacted, over_redacted + outcomes.char_tn.sum()),
    }
