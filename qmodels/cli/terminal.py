"""Lines for the user: results on standard output, errors and warnings on standard error."""

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper

import typer

from qmodels.errors import InputError, MissingDependencyError


def printable(text: str) -> str:
    """One line, without the control characters that a file's cells could send to a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def say(text: str, *, err: bool = False) -> None:
    typer.echo(printable(text), err=err)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show each warning as a line, and a fault in the input as one line and exit status 1."""
    if isinstance(sys.stdout, TextIOWrapper):
        # A name that the console's code page lacks must not cost the user the whole run.
        sys.stdout.reconfigure(errors="replace")
    # Unwinding, as for Ctrl-C, removes the draft of an output.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", err=True)
        try:
            yield
        except (InputError, MissingDependencyError) as error:
            say(f"Error: {error}", err=True)
            raise typer.Exit(1) from None
        finally:
            signal.signal(signal.SIGTERM, previous)
