"""The command line. Commands import the engine only when they run, so `--help` is instant."""

import click

from evalcore.cli import auditing, deciding, ranking, scoring
from evalcore.cli.console import Group


@click.group(
    cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="evalcore")
def main() -> None:
    """Find out what a de-identification or entity-extraction model leaks, and whether it can ship.

    \b
    evalcore view                                  the dashboard, on a synthetic demo
    evalcore score GOLD PREDICTIONS --out RUN      score your own files
    evalcore gate RUN --max-leakage 0.05           pass, fail or insufficient evidence

    Exit status: 0 done or passed, 1 failed, 2 bad input, 3 insufficient evidence.
    """


for _command in (*scoring.COMMANDS, *auditing.COMMANDS, *deciding.COMMANDS, *ranking.COMMANDS):
    main.add_command(_command)
