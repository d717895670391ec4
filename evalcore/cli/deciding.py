"""The commands that tune, gate, compare, rank and combine runs."""

from pathlib import Path
from typing import Any

import click

import evalcore
from evalcore.cli import flags
from evalcore.cli.console import (
    EXIT_STATUS,
    note,
    shell_word,
    show,
    show_decision,
    warn,
    write_summary,
)
from evalcore.errors import InputError
from evalcore.files import write_report_file

_as_markdown = click.option("--markdown", is_flag=True, help="Print Markdown, for a job summary.")


@click.command()
@click.argument("run")
@flags.targets
@click.option(
    "--confidence", default=0.95, metavar="C", help="The confidence level. The default is 0.95."
)
@click.option("--per-language", is_flag=True, help="Meet the target in every language.")
@click.option(
    "--per-type",
    is_flag=True,
    help="Tune a threshold for each type, and certify them on a holdout split.",
)
@click.option(
    "--hold",
    is_flag=True,
    help="Keep the thresholds, and find which documents must be held for a person.",
)
@click.option(
    "--calibrator",
    type=click.Choice(["isotonic", "platt"]),
    help="Calibrate the scores with this method before tuning.",
)
@click.option(
    "--min-precision",
    type=float,
    metavar="P",
    help="Set the review threshold to reach this precision.",
)
@click.option(
    "--max-review-load",
    type=float,
    metavar="N",
    help="Set the review threshold so that at most N documents in 1,000 are reviewed.",
)
@click.option("--out", metavar="CONTRACT", help="Save the certified contract in this new file.")
@click.option("--verbose", is_flag=True, help="Print every detail of an unreachable target.")
@flags.as_json
@flags.evaluating
def tune(
    run: str,
    calibrator: str | None,
    out: str | None,
    verbose: bool,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Find the highest threshold that meets a target.

    The target is for leakage, recall or unreviewed errors, and its confidence bound must meet it.
    The exit status is 0 if it is met, 1 if it is unreachable, and 3 for insufficient evidence.
    """
    from evalcore.analysis.task import REDACTION, task_of
    from evalcore.evaluation import Evaluation, unwrap
    from evalcore.run.data import adjusted

    evaluation = flags.evaluate(run, arguments)
    keeps_thresholds = arguments["hold"] or task_of(unwrap(evaluation)) is not REDACTION
    if arguments["threshold"] and not keeps_thresholds:
        raise InputError("tune finds the threshold itself. To try one, use evalcore report.")
    if calibrator:
        has_threshold = evaluation.contract.threshold or evaluation.contract.type_thresholds
        if keeps_thresholds and has_threshold and not arguments["threshold"]:
            raise InputError(
                "The contract's thresholds cannot be kept, because --calibrator changes the "
                "scores. Give --threshold for the calibrated scores, or omit --calibrator."
            )
        fitted = evalcore.calibrate(evaluation, calibrator).contract
        levels = (arguments["threshold"], arguments["accept"])
        contract = adjusted(fitted, *levels, None, arguments["hold_above"])
        evaluation = Evaluation(unwrap(evaluation).under(contract))
    names = ("confidence", "per_language", "per_type", "min_precision", "max_review_load", "hold")
    tuning = evalcore.tune(
        evaluation, **flags.targets.given(arguments), **{name: arguments[name] for name in names}
    )
    if out and tuning.contract:
        tuning.contract.save(out)
        note(f"Saved contract {tuning.contract.id} in {out}.")
    elif out:
        note("No contract was saved, because none is certified.")
    if as_json:
        show(tuning, as_json)
    else:
        write_summary(tuning.summary(verbose=verbose))
    raise SystemExit(EXIT_STATUS[tuning.status])


@click.command()
@click.argument("run")
@flags.rules
@flags.as_json
@_as_markdown
@click.option("--junit", metavar="FILE", help="Also write the verdict as JUnit XML.")
@flags.evaluating
def gate(run: str, as_json: bool, markdown: bool, junit: str | None, **arguments: Any) -> None:
    """Judge a run against release rules.

    A rule passes when its one-sided 95% bound meets the target (exit status 0), fails when the
    observed value misses it (1), and otherwise has insufficient evidence (3).
    """
    verdict = evalcore.gate(flags.evaluate(run, arguments), **flags.rules.given(arguments))
    show_decision(verdict, as_json, markdown)
    if junit:
        from evalcore.report.exports import SIGNATURE

        write_report_file(junit, evalcore.junit_xml(verdict), SIGNATURE)
    raise SystemExit(EXIT_STATUS[verdict.verdict])


@click.command()
@click.argument("baseline")
@click.argument("candidate", required=False)
@click.option(
    "--baseline-contract",
    metavar="FILE",
    help="Evaluate the baseline under this contract instead of its own.",
)
@flags.as_json
@_as_markdown
@flags.evaluating
def compare(
    baseline: str,
    candidate: str | None,
    baseline_contract: str | None,
    as_json: bool,
    markdown: bool,
    **arguments: Any,
) -> None:
    """List what newly leaks and what is fixed.

    The contract flags apply to the candidate, and the mode and filters apply to both. Without
    CANDIDATE, one run is compared under two contracts.
    """
    if not (candidate or baseline_contract or flags.contract.given(arguments)):
        raise InputError("Name a second run, or a second contract with --contract or --threshold.")
    shared = flags.mode_and_filters(arguments)
    before = flags.evaluate(baseline, shared | {"contract": baseline_contract})
    after = flags.evaluate(candidate or baseline, arguments)
    show_decision(evalcore.compare(before, after), as_json, markdown)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--combinations", is_flag=True, help="Also rank ensembles of the runs.")
@click.option("--out", metavar="RUN", help="Store the best system in this new folder.")
@click.option(
    "--pick", type=click.IntRange(1), metavar="N", help="Store the system ranked N instead."
)
@flags.as_json
@flags.scoring_mode
@flags.filters
def rank(
    runs: tuple[str, ...],
    combinations: bool,
    out: str | None,
    pick: int | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Rank detectors, and find the best ensemble.

    Each RUN is evaluated under its own contract, and may be a folder of runs. Systems are ordered
    by leaking documents, then by leaked spans, and then by over-redaction.
    """
    from evalcore.run.folder import check_writable

    if out:
        check_writable(out)
    elif pick:
        raise InputError("--pick says which system to store. Add --out and a new folder.")
    ranking = evalcore.rank(*runs, combinations=combinations, **flags.mode_and_filters(arguments))
    for message in ranking.figures["warnings"]:
        warn(message)
    if out:
        place = pick or 1
        ranking.run(place).save(out)
        note(f"Stored {ranking.figures['systems'][place - 1]['name']} in {out}.")
    show_decision(ranking, as_json)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN RUN...")
@click.option("--out", required=True, metavar="RUN", help="Store the result in this new folder.")
@click.option(
    "--votes", default=1, metavar="K", help="Mask what at least K runs mask. The default is 1."
)
@click.option(
    "--picked-from",
    default=1,
    metavar="M",
    help="How many systems were tried on these documents. The bounds correct for that.",
)
@flags.as_json
def combine(runs: tuple[str, ...], out: str, votes: int, picked_from: int, as_json: bool) -> None:
    """Store an ensemble of runs as one run.

    Each RUN is evaluated under its own contract. To store the winner of a ranking, use rank --out,
    which counts the systems that were tried.
    """
    run = evalcore.combine(*runs, votes=votes, picked_from=picked_from, out=out)
    note(f"Stored the run in {out}. Browse it: evalcore view {shell_word(out)}")
    show(run.evaluate(), as_json)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@flags.as_json
@flags.scoring_mode
@flags.filters
def history(runs: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """List leakage and over-redaction over time.

    Each RUN may be a folder of runs. All of them must have been scored on the same gold.
    """
    show_decision(evalcore.history(*runs, **flags.mode_and_filters(arguments)), as_json)


@click.command()
@click.argument("gold", metavar="RUN | GOLD")
@click.argument("predictions", required=False)
@click.option("--out", metavar="FILE", help="Write the draft to this new file, for --label-map.")
@flags.as_json
@flags.scoring
def labels(
    gold: str, predictions: str | None, out: str | None, as_json: bool, **arguments: Any
) -> None:
    """Draft a label map from overlaps with the gold."""
    from evalcore.run.folder import is_run

    options = flags.scoring.given(arguments)
    is_stored_run = is_run(Path(gold))
    if is_stored_run and (predictions or options):
        raise InputError(
            "This run has already been scored. Give it alone, or give gold and predictions."
        )
    draft = evalcore.draft_label_map(
        gold if is_stored_run else evalcore.score(gold, predictions, **options)
    )
    if out:
        draft.save(out)
        note(f"Wrote the draft to {out}. Check it, then score with --label-map {out}")
    show(draft, as_json)


COMMANDS = (tune, gate, compare, rank, combine, history, labels)
