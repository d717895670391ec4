"""Follow the leakage and over-redaction of runs in the order in which they were scored."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from evalcore.analysis.caveats import attributed
from evalcore.analysis.frames import table
from evalcore.core.bounds import ratio
from evalcore.decisions.members import Subjects, each_member, notes_on_leakage
from evalcore.decisions.result import Result, given_arguments
from evalcore.display import Summary, Table, interval, percent
from evalcore.evaluation import Evaluation
from evalcore.files import Json
from evalcore.run.data import Names, RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


class History(Result):
    """The leakage and over-redaction of runs over time, as returned by `history`."""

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

    def summary(self) -> Summary:
        first, last = self._rows[0], self._rows[-1]
        leakage, over = (
            f"from {percent(first[key])} to {percent(last[key])}"
            for key in ("leakage_rate", "over_redaction")
        )
        return Summary(
            f"From {first['name']} to {last['name']}, leakage went {leakage}, "
            f"leaked spans from {first['leaked_spans']:,} to {last['leaked_spans']:,}, "
            f"and over-redaction {over}.",
            [self.table(), *map(str, self.notes)],
        )

    def table(self) -> Table:
        """Lay out the runs, oldest first."""
        rows = [
            (
                row["name"],
                row["created"][:16].replace("T", " "),
                f"{row['documents_with_leaked_chars']:,}",
                percent(row["leakage_rate"]),
                interval([row["low"], row["high"]]),
                f"{row['leaked_spans']:,}",
                percent(row["over_redaction"]),
            )
            for row in self._rows
        ]
        header = ("Run", "Scored (UTC)", "Leaking", "Leakage", "95% interval")
        return Table((*header, "Leaked spans", "Over-redaction"), rows)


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
    leakage, outcomes = Evaluation(member).headline()["leakage"], member.outcomes
    low, high = leakage["interval"]
    over_redacted = int(outcomes.char_fp.sum())
    return {
        "name": name,
        "run": member.run.id,
        "created": member.run.manifest["created"],
        "documents": member.index.size,
        "documents_with_leaked_chars": leakage["documents_with_leaked_chars"],
        "leakage_rate": leakage["leakage_rate"],
        "low": low,
        "high": high,
        "leaked_spans": int(outcomes.leaks.sum()),
        "over_redacted_chars": over_redacted,
        "over_redaction": ratio(over_redacted, over_redacted + outcomes.char_tn.sum()),
    }
