"""Running the checks that apply to a model, together or one by one."""

import warnings
from dataclasses import dataclass
from textwrap import fill
from traceback import extract_tb
from typing import Any

from qmodels.progress import silenced
from qmodels.testing import abilities, protocol, rules
from qmodels.testing.check import Check, Unmet
from qmodels.testing.subject import Subject

CHECKS = [
    member
    for module in (protocol, rules, abilities)
    for member in vars(module).values()
    if isinstance(member, Check)
]


@dataclass(frozen=True, repr=False)
class ModelCheck:
    """One check of one model. Calling it raises an `AssertionError` if the model fails."""

    check: Check
    subject: Subject

    def __call__(self) -> None:
        if error := self.attempt():
            raise AssertionError(_explain(_finding(error), [self.check])) from error

    def attempt(self) -> Exception | None:
        try:
            with silenced(), warnings.catch_warnings(action="ignore"):
                self.check.test(self.subject)
        except Exception as error:
            return error
        return None

    def __repr__(self) -> str:
        return self.check.name


def checks_for(model: Any) -> list[ModelCheck]:
    """The checks that `check_model` would run, each a function of no arguments.

    >>> @pytest.mark.parametrize("check", checks_for(MyModel()), ids=str)
    ... def test_my_model(check):
    ...     check()
    """
    subject = Subject(model)
    return [ModelCheck(check, subject) for check in CHECKS if check.needs <= subject.traits]


def check_model(model: Any) -> None:
    """Raise one `AssertionError` that lists each rule that the model breaks, and what to change.

    `model` is an instance, a class or a registered name, and is never changed. Copies of it are
    fitted on seeded data of the checks' own, so leave unset any parameter that names a column.
    """
    checks = checks_for(model)
    errors = {one.check: error for one in checks if (error := one.attempt())}
    if not errors:
        return
    # One fault, such as a `fit` that raises, can stop many checks. It is told once.
    by_finding: dict[str, list[Check]] = {}
    for check, error in errors.items():
        by_finding.setdefault(_finding(error), []).append(check)
    name = type(checks[0].subject.template).__name__
    heading = f"{name} fails {len(errors)} of {len(checks)} checks."
    report = "\n\n".join([heading, *(_explain(*failure) for failure in by_finding.items())])
    crashes = (error for error in errors.values() if not isinstance(error, Unmet))
    raise AssertionError(report) from next(crashes, None)


def _finding(error: Exception) -> str:
    if isinstance(error, Unmet):
        return str(error)
    frame = extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {frame.name}, line {frame.lineno})"


def _explain(finding: str, checks: list[Check]) -> str:
    first, *others = checks
    lines = [finding, f"To fix: {first.remedy}"]
    if others:
        lines.append(f"This also stops: {', '.join(check.name for check in others)}.")
    wrapped = (fill(line, 80, initial_indent="  ", subsequent_indent="  ") for line in lines)
    return "\n".join([first.name, *wrapped])
