"""The commands that audit and correct the gold."""

from typing import Any

import click

import evalcore
from evalcore.cli import flags
from evalcore.cli.console import note, show


@click.command()
@click.argument("gold", metavar="RUN | GOLD")
@click.argument("predictions", required=False)
@click.option(
    "--other-gold", multiple=True, metavar="PATH", help="Another annotator's work. Repeatable."
)
@click.option("--out", metavar="FILE", help="Write suspects with their text: a sensitive new file.")
@click.option("--limit", default=50, type=click.IntRange(1, 1000), help="For --out. Default: 50.")
@flags.as_json
@flags.source
@flags.scoring
def audit(
    gold: str,
    predictions: str | None,
    other_gold: tuple[str, ...],
    out: str | None,
    limit: int,
    as_json: bool,
    source: tuple[str, ...],
    **arguments: Any,
) -> None:
    """List likely annotation faults, best first.

    It reads the text and prints none. Annotators of the same documents are compared.
    """
    scoring = flags.scoring.given(arguments)
    found = evalcore.audit(gold, predictions, other_gold=other_gold, source=source, **scoring)
    if out:
        from evalcore.report.samples import write_suspects

        written = write_suspects(found, out, limit)
        note(f"Wrote {written:,} suspects to {out}. It is sensitive, and readable by you alone.")
    show(found, as_json)


@click.command()
@click.argument("samples")
@click.option("--corrections", required=True, metavar="FILE", help="Added to, or made if new.")
def adjudicate(samples: str, corrections: str) -> None:
    """Turn the decisions filled into a samples file into corrections, without its text."""
    from evalcore.report.samples import read_decisions
    from evalcore.run.corrections import Journal

    decided, undecided = read_decisions(samples)
    new = Journal(corrections).record(*decided)
    note(
        f"Decisions added to {corrections}: {new:,}. There already: {len(decided) - new:,}. "
        f"Samples without one: {undecided:,}."
        + f" Score again with --corrections {corrections}."
        * bool(decided)
    )


COMMANDS = (audit, adjudicate)
