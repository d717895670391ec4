"""Results to standard output; warnings and errors to standard error, never as a traceback."""

import io
import json
import os
import re
import sys
import warnings
from itertools import pairwise
from typing import Any, Protocol, TextIO

import click

from evalcore.errors import (
    DamagedRunError,
    EvalcoreWarning,
    InputError,
    as_flag,
    describe_bug,
    printable,
    quoted,
)

EXIT_STATUS = {"pass": 0, "certified": 0, "fail": 1, "unreachable": 1, "insufficient": 3}
_BAD_INPUT, _INTERNAL_ERROR, _INTERRUPTED = 2, 70, 130


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


class Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # Windows would otherwise write redirected output in the system's code page.
                encoding = stream.encoding if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.simplefilter("always", EvalcoreWarning)
            warnings.showwarning = lambda message, *_, **__: warn(_worded(message))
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
        # An unset shell variable must not quietly turn off --contract or --group-by.
        for before, word in pairwise(args):
            if not word or re.fullmatch(r"--[\w-]+=", word):
                where = quoted(word or before)
                raise click.UsageError(f"The value after {where} is empty. Give one.", ctx)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def show(result: Result, as_json: bool) -> None:
    if as_json:
        show_json(result.to_dict())
    else:
        write(repr(result))


def show_json(value: dict[str, Any]) -> None:
    write(json.dumps(value, indent=2, allow_nan=False))


def write(text: str) -> None:
    """The whole result, or an error. A reader that stops early changes no exit status."""
    if not hasattr(sys.stdout, "buffer"):  # a notebook's, or a caller's own
        print(text)
        return
    content = memoryview((text + "\n").encode(sys.stdout.encoding or "utf-8", "backslashreplace"))
    try:
        sys.stdout.flush()
        while content:  # an unbuffered stream may take only a part, and says nothing of it
            content = content[sys.stdout.buffer.write(content) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        _silence(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(
                f"Cannot write the whole result: {error.strerror}. Choose a place with free space."
            ) from None


def _silence(stream: TextIO) -> None:
    """Python flushes again as it exits, and would turn that failure into another status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def note(message: str) -> None:
    try:
        click.echo("\n".join(map(printable, message.split("\n"))), err=True)
    except OSError:
        _silence(sys.stderr)


def warn(message: str) -> None:
    """Each warning is given once in a command."""
    context = click.get_current_context(silent=True)
    given = context.meta.setdefault("warnings", set()) if context else set()
    if message not in given:
        given.add(message)
        note(f"Warning: {message}")


def _worded(warning: Warning | str) -> str:
    return warning.worded(as_flag) if isinstance(warning, EvalcoreWarning) else str(warning)


def _stop(message: str, status: int) -> None:
    note(f"Error: {message}")
    raise SystemExit(status)
