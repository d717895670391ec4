"""The entry point of the `evalcore` command and of `python -m evalcore`."""

import gc

from evalcore.cli import main
from evalcore.cli.process import DEDICATED


def run() -> None:
    """Run the command line in a process that exists for nothing else."""
    try:
        main(prog_name="evalcore", obj=DEDICATED)
    finally:
        gc.freeze()  # The process is about to end, so Python need not search it for garbage.


if __name__ == "__main__":
    run()
