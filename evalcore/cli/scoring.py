"""The commands that score, inspect, show and export a run."""

from pathlib import Path
from typing import Any

import click

import evalcore
from evalcore.cli import flags, process
from evalcore.cli.console import note, shell_word, show_decision, show_json, warn, write
from evalcore.errors import InputError, as_flag, printable

_verbose = click.option(
    "--verbose", is_flag=True, help="Print every table and figure, and not only one screen."
)
_protocols = click.option(
    "--protocol",
    "protocols",
    multiple=True,
    type=click.Choice(["i2b2", "meddocan", "semeval", "tab", "conll"], case_sensitive=False),
    help="Add a published scorer's figures. This flag can be repeated.",
)


@click.command()
@click.argument("paths", nargs=-1, metavar="[RUN | FOLDER_OF_RUNS | GOLD PREDICTIONS...]")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="The port to listen on. The default is 8501, or the next free port.",
)
@click.option("--no-browser", is_flag=True, help="Print the URL without opening it.")
@click.option(
    "--show-text", is_flag=True, help="Show document text to anyone who has the printed URL."
)
@flags.source
@flags.contract
@flags.scoring_mode
@flags.scoring
def view(
    paths: tuple[str, ...],
    port: int | None,
    no_browser: bool,
    show_text: bool,
    source: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Open the dashboard.

    Without a path, it shows a synthetic demo. With several files of predictions, it scores each
    of them and opens on their ranking.
    """
    from evalcore.dashboard.launch import free_port, serve
    from evalcore.dashboard.library import library_for

    port = free_port(port)
    evaluating = flags.contract.given(arguments) | flags.scoring_mode.given(arguments)
    library = library_for(paths, flags.scoring.given(arguments), evaluating)
    serve(library, port, open_browser=not no_browser, show_text=show_text, source=source)


@click.command()
@click.argument("gold")
@click.argument("predictions", nargs=-1)
@click.option("--out", metavar="RUN", help="Store the run in this new folder.")
@flags.as_json
@_verbose
@_protocols
@flags.evaluating
@flags.scoring
def score(
    gold: str,
    predictions: tuple[str, ...],
    out: str | None,
    as_json: bool,
    verbose: bool,
    protocols: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Score predictions against gold, leakage first.

    Each input is a file, a folder, a .zip or a .gz, and its format is detected from its content.
    Leave out PREDICTIONS if GOLD holds both sides. Several files of predictions are ranked, and
    are stored as separate runs inside --out.
    """
    is_tuned = process.is_dedicated() and len(predictions) <= 1 and not protocols
    if is_tuned:
        process.tune_for_scoring(filter(None, [gold, *predictions, arguments["texts"]]))

    from evalcore.run.folder import check_writable

    stored = flags.contract.given(arguments) | flags.scoring_mode.given(arguments)
    options = stored | flags.scoring.given(arguments)
    if len(predictions) > 1:
        if protocols:
            raise InputError("--protocol takes one run. Store these with --out, then use report.")
        show_decision(_score_and_rank(gold, predictions, out, options, arguments), as_json)
        return
    if out:
        check_writable(out)
    run = evalcore.score(gold, *predictions, **options)
    if is_tuned:
        process.import_in_background("scipy.special")  # The exact bounds will need it.
    # Filters are checked first, so that a refused command stores nothing.
    evaluation = run.evaluate(**flags.filters.given(arguments))
    scores = evalcore.protocol_scores(evaluation, protocols) if protocols else None
    if out:
        run.save(out)
        note(f"Stored the run in {out}. Browse it: evalcore view {shell_word(out)}")
    _show_evaluation(evaluation, scores, as_json, verbose)


def _score_and_rank(
    gold: str,
    predictions: tuple[str, ...],
    out: str | None,
    options: flags.Arguments,
    arguments: flags.Arguments,
) -> "evalcore.Ranking":
    """Score and rank several files of predictions. Nothing is stored unless all of them succeed."""
    from evalcore.decisions.members import names_for, score_each
    from evalcore.run.folder import check_writable, is_run

    if out:
        if is_run(Path(out)):
            raise InputError(
                "--out names a run. For several predictions, give a folder for their runs."
            )
        for name in names_for(predictions):
            check_writable(Path(out, name))
    runs = score_each(gold, predictions, **options)
    ranking = evalcore.rank(runs, **flags.filters.given(arguments))
    if out:
        for name, run in runs.items():
            run.save(Path(out, name))
        command = f"evalcore rank {shell_word(out)} --combinations"
        note(f"Stored {len(runs)} runs in {out}. Try ensembles: {command}")
    return ranking


@click.command()
@click.argument("run")
@flags.as_json
@_verbose
@click.option(
    "--html",
    metavar="FILE",
    help="Write an offline HTML report. It has a verdict if you give rules.",
)
@click.option("--csv", metavar="FOLDER", help="Write the tables as CSV files.")
@_protocols
@flags.source
@flags.evaluating
@flags.rules
def report(
    run: str,
    as_json: bool,
    verbose: bool,
    html: str | None,
    csv: str | None,
    protocols: tuple[str, ...],
    source: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Summarise a stored run, under its own contract or another."""
    rules = flags.rules.given(arguments)
    if rules and not html:
        raise InputError(
            "Rules apply to the --html report. For a verdict alone, use evalcore gate."
        )
    evaluation = flags.evaluate(run, arguments)
    scores = evalcore.protocol_scores(evaluation, protocols, source=source) if protocols else None
    if html:
        from evalcore.report.html import write_report

        verdict = evalcore.gate(evaluation, **rules) if rules else None
        write_report(html, evalcore.html_report(evaluation, verdict, scores))
        note(f"Wrote the report to {html}.")
    if csv:
        from evalcore.report.exports import write_tables

        write_tables(evaluation, csv, scores)
        note(f"Wrote the tables to {csv}.")
    if as_json or not (html or csv):
        _show_evaluation(evaluation, scores, as_json, verbose)


@click.command()
@click.argument("run")
@click.option(
    "--out", required=True, metavar="FILE", help="Write the samples to this new JSON Lines file."
)
@click.option(
    "--limit",
    default=50,
    type=click.IntRange(1, 1000),
    help="How many failures to write. The default is 50.",
)
@click.option(
    "--context",
    default=80,
    type=click.IntRange(0, 500),
    help="How many characters to include on each side of a span. The default is 80.",
)
@click.option(
    "--cause",
    multiple=True,
    metavar="CAUSE",
    help='Write only the failures with this cause, such as "never detected".',
)
@click.option("--false-alarms", is_flag=True, help="Also write masks that touch no gold span.")
@flags.source
@flags.evaluating
def samples(
    run: str,
    out: str,
    limit: int,
    context: int,
    cause: tuple[str, ...],
    false_alarms: bool,
    source: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Write failures with their text, for review.

    The file holds document text, so treat it as sensitive.
    """
    from evalcore.report.samples import write_samples

    evaluation = flags.evaluate(run, arguments)
    written = write_samples(evaluation, out, limit, context, cause, source, false_alarms)
    note(f"Wrote {written:,} samples to {out}. The file holds sensitive text.")


@click.command()
@click.argument("run")
def verify(run: str) -> None:
    """Check that a stored run has not been changed or damaged."""
    from evalcore.analysis.provenance import describe_versions

    manifest = evalcore.open_run(run).manifest
    click.echo(printable(f"{run} is whole: its manifest and tables match their digests."))
    click.echo(printable(describe_versions(manifest)))


@click.command()
@click.argument("file")
@click.option(
    "--side",
    type=click.Choice(["gold", "predictions"]),
    help="Which side the file is. By default it is gold if it has texts and no scores.",
)
@flags.as_json
@flags.reading
def inspect(file: str, side: str | None, as_json: bool, **arguments: Any) -> None:
    """Describe how a file is read, without showing its text.

    This prints its format, fields, offset unit, counts and labels, the fields that are ignored,
    and any documents that cannot be read.
    """
    inspection = evalcore.inspect(file, side=side, **flags.reading.given(arguments))
    if as_json:
        show_json(inspection.to_dict())
    else:
        write(inspection.summary(as_flag).to_text())


def _show_evaluation(
    evaluation: "evalcore.Evaluation",
    scores: "evalcore.ProtocolScores | None",
    as_json: bool,
    verbose: bool,
) -> None:
    """Print an evaluation, followed by the figures of any published scorers."""
    if as_json:
        show_json(evaluation.to_dict() | ({"protocols": scores.to_dict()} if scores else {}))
        return
    write(evaluation.summary(verbose))
    if not verbose:
        write("Add --verbose to see the other figures.")
    if scores:
        write(f"\n{scores}")


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--latex", is_flag=True, help="Print a LaTeX table instead of Markdown.")
@click.option(
    "--level",
    type=click.Choice(["span", "token"]),
    default="span",
    help="Count spans (the default) or tokens.",
)
@click.option("--combinations", is_flag=True, help="Also rank ensembles of the runs.")
@flags.source
@flags.evaluating
def table(
    runs: tuple[str, ...],
    latex: bool,
    level: str,
    combinations: bool,
    source: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Print precision, recall, F1 and F2 for a paper.

    One run gets a row for each type. Several runs, or a folder of them, are ranked and get one row
    each.
    """
    from evalcore.run.folder import is_run

    subject: evalcore.Evaluation | evalcore.Ranking
    if len(runs) == 1 and is_run(Path(runs[0])):
        subject = flags.evaluate(runs[0], arguments)
    elif flags.contract.given(arguments):
        raise InputError("Ranked runs keep their own contracts. Give one run to change its own.")
    else:
        settings = flags.mode_and_filters(arguments)
        subject = evalcore.rank(*runs, combinations=combinations, **settings)
        for message in subject.figures["warnings"]:
            warn(message)
    paper_table = evalcore.paper_table(subject, level, source=source)
    write((paper_table.to_latex() if latex else paper_table.to_markdown()).rstrip())


COMMANDS = (view, score, report, samples, verify, inspect, table)
