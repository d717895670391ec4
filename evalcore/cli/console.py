"""Print results to standard output, and warnings and errors to standard error."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
import warnings
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol, TextIO

import click

from evalcore.display import Summary, Table
from evalcore.errors import (
    DamagedRunError,
    EvalcoreWarning,
    InputError,
    as_flag,
    describe_bug,
    printable,
    quoted,
)
from evalcore.files import write_report_file

EXIT_STATUS = {
    "pass": 0,
    "certified": 0,
    "observed": 0,
    "fail": 1,
    "unreachable": 1,
    "insufficient": 3,
}
# CI services obey lines that start with "::", and markers such as "##vso[" anywhere in a line.
_LOG_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#\w*\[)", re.MULTILINE)
_BAD_INPUT, _INTERNAL_ERROR, _INTERRUPTED = 2, 70, 130


class Result(Protocol):
    """An object whose `repr` is its summary, and which can also be printed as JSON."""

    def to_dict(self) -> dict[str, Any]: ...


class Decision(Result, Protocol):
    """A result that can also be printed as a summary that names options as flags."""

    def summary(self) -> Summary: ...


class Group(click.Group):
    """The group of commands, which turns every exception into a message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        _configure_streams()
        with warnings.catch_warnings():
            warnings.simplefilter("always", EvalcoreWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except InputError as error:
                status = 1 if isinstance(error, DamagedRunError) else _BAD_INPUT
                _stop(error.worded(as_flag), status)
            except KeyboardInterrupt:
                _stop("Interrupted.", _INTERRUPTED)
            except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
                raise
            except Exception as error:
                _stop(describe_bug(error), _INTERNAL_ERROR)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _withdraw_earlier_junit(args)
        # An unset shell variable must not quietly turn off --contract or --group-by.
        for before, word in pairwise(args):
            if not word or re.fullmatch(r"--[\w-]+=", word):
                where = quoted(word or before)
                raise click.UsageError(f"The value after {where} is empty. Give one.", ctx)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the commands in the order in which they were added, not alphabetically."""
        return list(self.commands)


def _withdraw_earlier_junit(args: list[str]) -> None:
    """Replace an earlier verdict in the file after --junit, so that an error cannot leave a pass.

    This runs before the arguments are parsed, because parsing them can fail too.
    """
    words = [part for word in args for part in re.split("(?<=^--junit)=", word)]
    for flag, path in pairwise(words if {"-h", "--help"}.isdisjoint(words) else ()):
        if flag == "--junit" and Path(path).is_file():
            from evalcore.report.exports import NO_VERDICT, SIGNATURE

            with suppress(InputError):  # The command reports a file that it may not replace.
                write_report_file(path, NO_VERDICT, SIGNATURE)


def _configure_streams() -> None:
    """Write redirected output as UTF-8. Windows would otherwise use the system's code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def show(result: Result, as_json: bool) -> None:
    """Print a result as JSON or as its summary."""
    if as_json:
        show_json(result.to_dict())
    else:
        write(repr(result))


def show_json(value: dict[str, Any]) -> None:
    write(json.dumps(value, indent=2, allow_nan=False))


def show_decision(
    result: Decision,
    as_json: bool,
    markdown: bool = False,
) -> None:
    """Print a verdict, comparison, ranking or history as JSON, as Markdown or as plain text."""
    if as_json and markdown:
        raise InputError("--json and --markdown both print the result. Give one of them.")
    if as_json:
        show(result, as_json)
        return
    # The summary names options as flags, whereas the result's repr names them as keywords.
    if markdown:
        write(result.summary().to_markdown())
    else:
        write_summary(result.summary())


def write(text: str) -> None:
    """Write the whole text to standard output, or raise an error.

    A closed pipe, as with `| head`, is not an error and leaves the exit status unchanged.
    """
    text = _without_log_commands(text)
    if not hasattr(sys.stdout, "buffer"):  # A notebook or a caller has replaced the stream.
        print(text)
        return
    content = memoryview((text + "\n").encode(sys.stdout.encoding or "utf-8", "backslashreplace"))
    try:
        sys.stdout.flush()
        while content:  # An unbuffered stream may write only a part without raising an error.
            content = content[sys.stdout.buffer.write(content) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        _silence(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(
                f"Cannot write the whole result: {error.strerror}. Choose a place with free space."
            ) from None


def _without_log_commands(text: str) -> str:
    """Escape one character of anything that a CI service would obey. JSON keeps its values."""
    return _LOG_COMMAND.sub(lambda found: f"{found[0][:-1]}\\u{ord(found[0][-1]):04x}", text)


def shell_word(path: str) -> str:
    """Return a path as it must be typed in a command."""
    path = os.path.join(os.curdir, path) if path.startswith("-") else path  # noqa: PTH118
    return subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(path)


def _silence(stream: TextIO) -> None:
    """Discard further output, so that Python's final flush cannot change the exit status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def note(message: str) -> None:
    """Print a message to standard error, with its control characters escaped."""
    try:
        lines = map(printable, message.split("\n"))
        click.echo(_without_log_commands("\n".join(lines)), err=True)
    except OSError:
        _silence(sys.stderr)


def warn(message: str) -> None:
    """Print a warning, unless this command has already printed it."""
    printed, warning = _printed_warnings(), f"Warning: {message}"
    if warning not in printed:
        printed.add(warning)
        note(warning)


def write_summary(summary: Summary) -> None:
    """Print a summary, without the warnings that are already on the reader's screen."""
    on_screen = _printed_warnings() if sys.stdout.isatty() and sys.stderr.isatty() else set()
    blocks = [
        block for block in summary.blocks if isinstance(block, Table) or block not in on_screen
    ]
    write(Summary(summary.headline, blocks).to_text())


def _printed_warnings() -> set[str]:
    context = click.get_current_context(silent=True)
    return context.meta.setdefault("warnings", set()) if context else set()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    warn(message.worded(as_flag) if isinstance(message, EvalcoreWarning) else str(message))


def _stop(message: str, status: int) -> None:
    note(f"Error: {message}")
    raise SystemExit(status)
