"""Leakage and over-redaction of stored runs, in the order in which they were scored."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from evalcore.analysis.caveats import attributed
from evalcore.analysis.frames import table
from evalcore.core.bounds import ratio
from evalcore.decisions.members import Subjects, each_member, notes_on_leakage
from evalcore.display import Displayed, Summary, Table, interval, percent
from evalcore.evaluation import Evaluation
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


class History(Displayed):
    """Made by `history`."""

    def __init__(
        self, members: Iterable[tuple[str, RunEvaluation]], *, in_order: bool = False
    ) -> None:
        self._rows: list[Json] = []
        notes = {}
        for name, member in members:
            notes[name] = notes_on_leakage(member)
            leakage, outcomes = Evaluation(member).headline()["leakage"], member.outcomes
            over = int(outcomes.char_fp.sum())
            self._rows.append(
                {
                    "name": name,
                    "run": member.run.id,
                    "created": member.run.manifest["created"],
                    "documents": member.index.size,
                    "documents_with_leaked_chars": leakage["documents_with_leaked_chars"],
                    "leakage_rate": leakage["leakage_rate"],
                    **dict(zip(("low", "high"), leakage["interval"], strict=True)),
                    "leaked_spans": int(outcomes.leaks.sum()),
                    "over_redacted_chars": over,
                    "over_redaction": ratio(over, over + outcomes.char_tn.sum()),
                }
            )
        if not in_order:
            self._rows.sort(key=lambda row: (row["created"], row["name"]))
        self.notes = attributed(notes)

    def runs(self) -> pd.DataFrame:
        """One row for each run, the oldest first."""
        return table([list(row.values()) for row in self._rows], list(self._rows[0]))

    def to_dict(self) -> Json:
        """The object that `evalcore history --json` prints."""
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


def history(*runs: Subjects, **filters: Any) -> History:
    """Runs on one gold, or a folder of them, over time. The arguments are those of `rank`."""
    return History(each_member(runs, **filters))
