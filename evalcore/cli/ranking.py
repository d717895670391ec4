"""Commands that choose among several detectors."""

from pathlib import Path
from typing import Any

import click

import evalcore
from evalcore.cli import flags
from evalcore.cli.console import Result, note, show, warn
from evalcore.errors import InputError


def _settings(arguments: flags.Arguments) -> flags.Arguments:
    return flags.judging.given(arguments) | flags.filters.given(arguments)


def score_and_rank(
    gold: str,
    predictions: tuple[str, ...],
    out: str | None,
    options: flags.Arguments,
    arguments: flags.Arguments,
) -> Result:
    """`score` with several files of predictions. A refused command stores nothing."""
    from evalcore.decisions.members import names_for, score_each
    from evalcore.run.folder import check_writable, is_run

    if out and is_run(Path(out)):
        raise InputError(
            "--out names a run. For several predictions, give a folder for their runs."
        )
    for name in names_for(predictions) if out else ():
        check_writable(Path(out or "", name))
    runs = score_each(gold, predictions, **options)
    ranking = evalcore.rank(runs, **flags.filters.given(arguments))
    if out:
        for name, run in runs.items():
            run.save(Path(out, name))
        note(f"Stored {len(runs)} runs in {out}. Try together: evalcore rank {out} --combinations")
    return ranking


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--combinations", is_flag=True, help="Rank their unions and votes too.")
@click.option("--out", metavar="RUN", help="Store the best system in this new folder.")
@click.option(
    "--pick", type=click.IntRange(1), metavar="N", help="Store the one in place N instead."
)
@flags.as_json
@flags.judging
@flags.filters
def rank(
    runs: tuple[str, ...],
    combinations: bool,
    out: str | None,
    pick: int | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Rank detectors, and find the best combination.

    Each RUN is taken under its own contract, and may be a folder of runs. The order is by leaking
    documents, then leaked spans, then over-redaction.
    """
    from evalcore.run.folder import check_writable

    if out:
        check_writable(out)
    elif pick:
        raise InputError("--pick says which system to store. Add --out and a new folder.")
    ranking = evalcore.rank(*runs, combinations=combinations, **_settings(arguments))
    for message in ranking.figures["warnings"]:
        warn(message)
    if out:
        ranking.run(pick or 1).save(out)
        note(f"Stored {ranking.figures['systems'][(pick or 1) - 1]['name']} in {out}.")
    show(ranking, as_json)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN RUN...")
@click.option("--out", required=True, metavar="RUN", help="Store the result in this new folder.")
@click.option("--votes", default=1, metavar="K", help="Mask what K runs mask. Default: 1.")
@click.option(
    "--picked-from", default=1, metavar="M", help="Systems tried on these documents. Default: 1."
)
@flags.as_json
def combine(runs: tuple[str, ...], out: str, votes: int, picked_from: int, as_json: bool) -> None:
    """Store a union or a vote of runs as one run.

    Each RUN is taken under its own contract. To store the winner of a ranking, use rank --out,
    which counts the systems that were tried.
    """
    run = evalcore.combine(*runs, votes=votes, picked_from=picked_from, out=out)
    note(f"Stored the run in {out}. Browse it: evalcore view {out}")
    show(run.evaluate(), as_json)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@flags.as_json
@flags.judging
@flags.filters
def history(runs: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """List leakage and over-redaction over time.

    RUN may be a folder of runs. All are on one gold.
    """
    show(evalcore.history(*runs, **_settings(arguments)), as_json)


@click.command()
@click.argument("gold", metavar="RUN | GOLD")
@click.argument("predictions", required=False)
@click.option("--out", metavar="FILE", help="Write the draft to this new file, for --label-map.")
@flags.as_json
@flags.scoring
def labels(
    gold: str, predictions: str | None, out: str | None, as_json: bool, **arguments: Any
) -> None:
    """Draft a label map from how predictions overlap the gold."""
    from evalcore.run.folder import is_run

    options = flags.scoring.given(arguments)
    stored = is_run(Path(gold))
    if stored and (predictions or options):
        raise InputError("A run is scored already. Give it alone, or give gold and predictions.")
    draft = evalcore.draft_label_map(
        gold if stored else evalcore.score(gold, predictions, **options)
    )
    if out:
        draft.save(out)
        note(f"Wrote the draft to {out}. Check it, then score with --label-map {out}")
    show(draft, as_json)


COMMANDS = (rank, combine, history, labels)
