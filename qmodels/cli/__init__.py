"""The `qmodels` command."""

from qmodels.cli.commands import app

__all__ = ["app"]
