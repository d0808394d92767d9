"""What a check is made of, and how it states what it expects."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np


class Check(NamedTuple):
    """A test of a `Subject` that has the traits in `needs`, and what to change if it fails."""

    test: Callable[[Any], None]
    remedy: str
    needs: frozenset[str]

    @property
    def name(self) -> str:
        return self.test.__name__


class Unmet(AssertionError):
    """A check saw what it did not expect."""


def check(*needs: str, remedy: str) -> Callable[[Callable[[Any], None]], Check]:
    return lambda test: Check(test, remedy, frozenset(needs))


def expect(holds: Any, finding: str) -> None:
    if not holds:
        raise Unmet(finding)


def expect_same(actual: np.ndarray, expected: np.ndarray, change: str, slack: float = 1e-9) -> None:
    """Equal but for rounding, which the order of a sum may change."""
    gap = np.abs(actual - expected).max()
    expect(gap <= slack, f"Predictions differ by up to {gap:.3g} {change}.")


@contextmanager
def expect_refusal(what: str, naming: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        expect(naming in str(error), f"The error for {what} does not name {naming}: {error}")
    else:
        raise Unmet(f"There was no error for {what}.")


@contextmanager
def counted_warnings() -> Iterator[Counter[type]]:
    """The number of warnings of each category, known once the block ends."""
    counts: Counter[type] = Counter()
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield counts
    counts.update(warning.category for warning in caught)
