"""Commands that decide: their exit status is the answer."""

from typing import Any

import click

import evalcore
from evalcore.cli import flags
from evalcore.cli.console import EXIT_STATUS, note, show, write
from evalcore.errors import InputError
from evalcore.files import write_own

_as_markdown = click.option("--markdown", is_flag=True, help="Print Markdown, for a job summary.")


def _show(
    result: "evalcore.Verdict | evalcore.Tuning | evalcore.Comparison",
    as_json: bool,
    markdown: bool = False,
) -> None:
    if as_json and markdown:
        raise InputError("--json and --markdown both print the result. Give one of them.")
    if as_json:
        show(result, as_json)
        return
    # The summary names options as flags, whereas the result's repr names them as keywords.
    summary = result.summary()
    write(summary.to_markdown() if markdown else summary.to_text())


@click.command()
@click.argument("run")
@flags.targets
@click.option("--confidence", default=0.95, metavar="C", help="Default: 0.95.")
@click.option("--per-language", is_flag=True, help="The bound must hold in every language.")
@click.option("--per-type", is_flag=True, help="Search by type on one half, certify on the other.")
@click.option("--calibrator", type=click.Choice(["isotonic", "platt"]), help="Fit one first.")
@click.option(
    "--min-precision", type=float, metavar="P", help="Set accept to reach this precision."
)
@click.option(
    "--max-review-load", type=float, metavar="N", help="Set accept within N documents per thousand."
)
@click.option("--out", metavar="CONTRACT", help="Save the certified contract in this new file.")
@flags.as_json
@flags.evaluating
def tune(
    run: str, calibrator: str | None, out: str | None, as_json: bool, **arguments: Any
) -> None:
    """Find the highest threshold that provably meets a target for leakage or recall."""
    if arguments["threshold"]:
        raise InputError("tune finds the threshold itself. To try one, use evalcore report.")
    evaluation = flags.evaluate(run, arguments)
    if calibrator:
        from evalcore.evaluation import Evaluation, unwrap
        from evalcore.run.data import adjusted

        fitted = evalcore.calibrate(evaluation, calibrator).contract
        contract = adjusted(fitted, None, arguments["accept"], None)
        evaluation = Evaluation(unwrap(evaluation).under(contract))
    goals = ("confidence", "per_language", "per_type", "min_precision", "max_review_load")
    tuning = evalcore.tune(
        evaluation, **flags.targets.given(arguments), **{k: arguments[k] for k in goals}
    )
    if out and tuning.contract:
        tuning.contract.save(out)
        note(f"Saved contract {tuning.contract.id} in {out}.")
    elif out:
        note("No contract was saved, because none is certified.")
    _show(tuning, as_json)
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
    _show(verdict, as_json, markdown)
    if junit:
        from evalcore.report.exports import SIGNATURE

        write_own(junit, evalcore.junit_xml(verdict), SIGNATURE)
    raise SystemExit(EXIT_STATUS[verdict.verdict])


@click.command()
@click.argument("baseline")
@click.argument("candidate", required=False)
@click.option("--baseline-contract", metavar="FILE", help="Default: the baseline's own.")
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

    The contract flags apply to the candidate; mode and filters apply to both. Without CANDIDATE,
    one run is compared under two contracts.
    """
    if not (candidate or baseline_contract or flags.contract.given(arguments)):
        raise InputError("Name a second run, or a second contract with --contract or --threshold.")
    shared = flags.judging.given(arguments) | flags.filters.given(arguments)
    before = flags.evaluate(baseline, shared | {"contract": baseline_contract})
    after = flags.evaluate(candidate or baseline, arguments)
    _show(evalcore.compare(before, after), as_json, markdown)


COMMANDS = (tune, gate, compare)
