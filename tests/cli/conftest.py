import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from qmodels.cli import app


@pytest.fixture(autouse=True)
def homes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.uniform(20, 90, 150), "city": rng.choice([*"abcdef"], 150)})
    table["listed"] = pd.date_range("2024-01-01", periods=150)
    table["rent"] = 10 * table["area"] + rng.normal(0, 50, 150)
    table.to_csv("homes.csv", index=False)
    return table


@pytest.fixture
def command():
    """Runs a command line, which must end with `status`."""

    def run(line, *more, status=0):
        outcome = CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False)
        assert outcome.exit_code == status, outcome.output
        return outcome

    return run
