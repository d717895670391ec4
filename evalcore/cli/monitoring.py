"""The commands for before and after a test set: planning its size, and monitoring production."""

from typing import Any

import click

import evalcore
from evalcore.cli import flags
from evalcore.cli.console import note, show
from evalcore.errors import InputError

_EXIT_STATUS = {"stable": 0, "shifted": 1, "insufficient": 3}


@click.command()
@click.option(
    "--max-leakage",
    required=True,
    type=float,
    metavar="SHARE",
    help="Largest share of documents that may leak, such as 0.05.",
)
@click.option(
    "--expected",
    required=True,
    type=float,
    metavar="SHARE",
    help="The share that you expect to leak, for example from a pilot.",
)
@click.option(
    "--power",
    default=0.8,
    metavar="P",
    help="The chance of a pass that you want, if that is the true share. The default is 0.8.",
)
@click.option(
    "--confidence",
    default=0.95,
    metavar="P",
    help="The confidence of the gate's bound. The default is 0.95.",
)
@flags.as_json
def plan(as_json: bool, **arguments: float) -> None:
    """Say how many documents to annotate for a test set."""
    show(evalcore.plan(**arguments), as_json)


@click.command()
@click.argument("run")
@click.argument("predictions")
@click.option("--contract", metavar="FILE", help="Use this contract instead of the run's own.")
@click.option("--texts", metavar="PATH", help="The documents, if the contract needs their text.")
@click.option("--draw", type=int, metavar="N", help="Draw N documents at random, to annotate.")
@click.option("--out", metavar="FILE", help="Write the drawn ids to this new file, one on a line.")
@click.option("--seed", default=0, type=click.IntRange(0), help="The seed of the draw.")
@flags.batch_layout
@flags.as_json
def monitor(
    run: str,
    predictions: str,
    texts: str | None,
    draw: int | None,
    out: str | None,
    seed: int,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Check whether new predictions, without gold, look like a run's.

    The exit status is 0 if they are stable, 1 if they have shifted, and 3 if there are too few
    documents to tell. Stable does not mean safe.
    """
    from evalcore.files import write_new

    if (draw is None) != (out is None):
        raise InputError("Give --draw N together with --out FILE, which receives the ids.")
    layout = flags.batch_layout.given(arguments)
    result = evalcore.monitor(flags.evaluate(run, arguments), predictions, texts=texts, **layout)
    if draw is not None and out:
        write_new(out, "".join(f"{name}\n" for name in result.draw(draw, seed)))
        note(f"Wrote the ids of {draw:,} documents to annotate to {out}.")
    show(result, as_json)
    raise SystemExit(_EXIT_STATUS[result.status])


COMMANDS = (plan, monitor)
