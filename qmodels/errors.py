"""The errors and warnings that qmodels raises."""

from collections.abc import Iterable
from difflib import get_close_matches

#: A plugin that parses arguments or calls `sys.exit` must not end our process.
PLUGIN_FAULTS = (Exception, SystemExit)


class InputError(ValueError):
    """Data or a setting cannot be used. The message names the cause and the remedy."""


class MissingDependencyError(ImportError):
    """A model needs a package that is not installed."""


class ExtrapolationWarning(UserWarning):
    """Rows to predict lie far outside the training range."""


class SmallSampleWarning(UserWarning):
    """There are too few training rows for what was asked."""


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a model, column or parameter that does not exist, with the likely meaning."""
    names = [str(candidate) for candidate in known]
    by_lowercase = {candidate.lower(): candidate for candidate in names}
    if close := get_close_matches(str(name).lower(), by_lowercase, n=1):
        remedy = f"Did you mean {by_lowercase[close[0]]!r}?"
    else:
        remedy = f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
    return InputError(f"There is no {kind} named {name!r}. {remedy}")
