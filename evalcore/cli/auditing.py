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
    "--other-gold",
    multiple=True,
    metavar="PATH",
    help="Compare the gold with another annotator's. This flag can be repeated.",
)
@click.option(
    "--out",
    metavar="FILE",
    help="Write the suspected errors, with their text, to this new and sensitive file.",
)
@click.option(
    "--limit",
    default=50,
    type=click.IntRange(1, 1000),
    help="How many suspected errors to write. The default is 50.",
)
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
    """List likely errors in the gold annotations.

    The audit reads the text but prints none of it. If several people annotated the same documents,
    it also measures their agreement.
    """
    scoring = flags.scoring.given(arguments)
    found = evalcore.audit(gold, predictions, other_gold=other_gold, source=source, **scoring)
    if out:
        from evalcore.report.samples import write_suspects

        written = write_suspects(found, out, limit)
        note(f"Wrote {written:,} suspects to {out}. The file holds sensitive text.")
    show(found, as_json)


@click.command()
@click.argument("samples")
@click.option(
    "--corrections",
    required=True,
    metavar="FILE",
    help="Append the corrections to this file, which is created if necessary.",
)
def adjudicate(samples: str, corrections: str) -> None:
    """Turn reviewed samples into corrections.

    SAMPLES is a file from `samples` or `audit --out` in which you have filled in decisions. The
    corrections hold none of its text.
    """
    from evalcore.report.samples import read_decisions
    from evalcore.run.corrections import Journal

    decided, undecided = read_decisions(samples)
    new = Journal(corrections).record(*decided)
    next_step = f" Score again with --corrections {corrections}." if decided else ""
    note(
        f"Decisions added to {corrections}: {new:,}. Already in that file: {len(decided) - new:,}. "
        f"Samples without a decision: {undecided:,}.{next_step}"
    )


COMMANDS = (audit, adjudicate)
