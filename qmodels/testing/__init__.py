"""Checks for plugin authors: `check_model(MyModel())`."""

from qmodels.testing.running import check_model, checks_for

__all__ = ["check_model", "checks_for"]
