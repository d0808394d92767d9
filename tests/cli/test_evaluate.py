import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

from qmodels import InputError
from qmodels.evaluation.given import find_layout

EVALUATE = "evaluate p.csv --target rent --json scores.json"


@pytest.fixture
def predicted(homes):
    return homes.assign(low=10 * homes["area"] - 82, high=10 * homes["area"] + 82)


def leaderboard():
    return pd.DataFrame(json.loads(Path("scores.json").read_text())["leaderboard"]).set_index(
        "model"
    )


def test_the_output_of_predict_is_scored_and_reported(command):
    command("fit homes.csv --target rent --model linear --no-check --out m.qmodel")
    command("predict m.qmodel homes.csv --keep rent --keep listed --out p.csv")
    output = command(f"{EVALUATE} --time listed --out report.html").stdout
    written, page = pd.read_csv("p.csv"), Path("report.html").read_text(encoding="utf-8")
    loss = mean_pinball_loss(written["rent"], written["q0.95"], alpha=0.95)
    assert leaderboard().loc["forecast", "pinball_0.95"] == pytest.approx(loss)
    assert "forecast wins" in output
    assert "scored as given" in page
    assert "out of sample" not in page


def test_columns_of_any_name_take_their_levels_from_the_option(command, predicted):
    predicted.loc[:9, ["low", "high"]] = np.nan
    predicted[["high", "rent", "low"]].to_csv("p.csv", index=False)
    assert "--quantiles low=0.05" in command(EVALUATE, status=1).stderr
    output = command(f"{EVALUATE} --quantiles HIGH=0.95,low=0.05").stdout
    covered = predicted["rent"].between(predicted["low"], predicted["high"])[10:].mean()
    assert leaderboard().loc["forecast", "coverage"] == pytest.approx(covered)
    assert "Left out 10 rows with no predictions" in output


def test_several_models_are_compared(command, predicted):
    ours = predicted.rename(columns={"low": "ours P5", "high": "ours P95"})
    ours.assign(vendor_p5=predicted["low"], vendor_p95=predicted["high"] + 1e-3).to_csv("p.csv")
    command(EVALUATE)
    assert set(leaderboard().index[:2]) == {"ours", "vendor"}


@pytest.mark.parametrize(
    ("names", "levels"),
    [
        (["q0.05", "q0.95", "p10", "pm2.5"], [0.05, 0.95]),
        (["0.1", "0,9", "2024"], [0.1, 0.9]),
        (["quantile_0.1", "tau=0.9"], [0.1, 0.9]),
        (["q05", "q50", "q95"], [0.05, 0.5, 0.95]),
        (["2.5%", "97.5 %", "temp5"], [0.025, 0.975]),
        (["P0.4", "P50", "P99.6"], [0.004, 0.5, 0.996]),
    ],
)
def test_names_give_levels(names, levels):
    assert list(find_layout(names)["forecast"]) == pytest.approx(levels)


@pytest.mark.parametrize(
    "names", [["Q1", "Q2", "Q3"], ["q025", "q975"], ["q05", "q95", "Q1"], ["a"], ["q0.5", "p0.50"]]
)
def test_unclear_names_are_refused(names):
    with pytest.raises(InputError):
        find_layout(names)
