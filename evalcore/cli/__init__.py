"""The command line.

Each command imports what it needs only when it runs, so that `--help` is instant.
"""

import click

from evalcore.cli import auditing, deciding, monitoring, scoring
from evalcore.cli.console import Group


@click.group(
    cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="evalcore")
def main() -> None:
    """Find out what a de-identification or entity-extraction model leaks, and whether it can ship.

    \b
    evalcore view                                  Open the dashboard on a synthetic demo.
    evalcore score GOLD PREDICTIONS --out RUN      Score your own files.
    evalcore gate RUN --max-leakage 0.05           Decide whether a model can ship.

    The exit status is 0 for success or a pass, 1 for a failure, 2 for bad input, and 3 for
    insufficient evidence.
    """


for _command in (*scoring.COMMANDS, *auditing.COMMANDS, *deciding.COMMANDS, *monitoring.COMMANDS):
    main.add_command(_command)
