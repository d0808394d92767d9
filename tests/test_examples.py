"""Each example runs as written, and finds what its page says."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import pyplot, rc_context

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.filterwarnings("ignore:.*far outside the training range")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a script in an empty folder, and returns its variables."""

    def run(name):
        with rc_context():
            variables = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        assert pyplot.imread(f"{name}.png").std() > 0
        return SimpleNamespace(**variables)

    monkeypatch.chdir(tmp_path)
    yield run
    pyplot.close("all")


def test_online_calibration_lifts_the_worst_month_of_electricity(run):
    example = run("electricity")
    static, online = example.worst["boosting"], example.worst["online"]
    assert static["bin"] == "2014-04"
    assert static["coverage"] < 0.8 < 0.85 < online["coverage"]
    tests, skill = example.result.breaches().loc[0.95], example.result.leaderboard["skill"]
    assert 0.045 < tests.loc["online", "rate"] < min(0.07, tests.loc["boosting", "rate"])
    assert tests.loc["online", "christoffersen_p"] < 0.001
    assert skill[["boosting", "online"]].min() > 0.55
    assert example.result.winner is None


def test_value_at_risk_gains_little_on_volatility_scaling(run):
    example = run("value_at_risk")
    loss, tests = example.result.leaderboard["pinball"], example.tests.swaplevel().sort_index()
    assert 0.93 * loss["scaled"] < loss["online"] < loss["scaled"] < 0.85 * loss["constant"]
    assert example.result.differences.loc["scaled", "p_value"] < 0.05
    assert (tests.loc["scaled", "kupiec_p"] > 0.05).all()
    assert (tests.loc["scaled", "christoffersen_p"] < 0.05).all()
    assert tests.loc["linear", "verdict"].str.startswith("too many").all()
    assert (tests.loc["online", "rate"] < tests.loc["linear", "rate"]).all()
    # The crash of 1987 reaches the features on the next day, and no sooner.
    on_the_day, next_day = example.X.loc["1987-10-19":"1987-10-20"].abs().to_numpy()
    assert (next_day > 2 * on_the_day).all()


def test_growth_centiles_show_puberty_and_hold_for_other_children(run):
    example = run("growth")
    boys, girls = example.table.loc["boy", 0.5], example.table.loc["girl", 0.5]
    assert (np.diff(example.table) > 0).all()
    assert abs(boys[11] - girls[11]) < 4 < 10 < boys[17] - girls[17]
    assert abs(girls[17] - girls[15]) < 2 < 4 < boys[17] - boys[15]
    assert 10 < example.centile < 25
    assert not example.check["flagged"].any()


def test_rain_is_never_negative_and_its_chances_beat_climate_and_the_raw_ensemble(run):
    example = run("rain")
    scores = example.scores.T
    assert example.quantiles.min() == 0
    assert (example.quantiles == 0).mean() > 0.2
    assert (scores["Brier score, forest"] < 0.97 * scores["Brier score, climate"]).all()
    assert (scores["Brier score, climate"] < scores["Brier score, raw ensemble"]).all()
    np.testing.assert_allclose(scores["mean chance given"], scores["share that happened"], rtol=0.3)


def test_each_usual_recipe_fails_in_its_own_way(run):
    pytest.importorskip("torch")
    table = run("usual_recipes").table
    is_built_in = table.index.str.startswith("qmodels")
    ours, recipes = table[is_built_in], table[~is_built_in]
    assert recipes.loc["training residuals", "coverage"] < 80
    assert (
        recipes.loc["constant width", "largest"]
        < 70
        < 88
        < recipes.loc["constant width", "coverage"]
    )
    assert recipes.loc["one model per level", "crossing"] > 50
    assert (
        recipes.loc["unscaled network", "pinball"] > 1.2 * recipes.loc["scaled network", "pinball"]
    )
    assert recipes.loc["scaled network", "coverage"] < 85
    assert ours["coverage"].between(88, 94).all()
    assert (ours["crossing"] == 0).all()
    assert ours["largest"].min() > 80
    assert ours["pinball"].max() < recipes["pinball"].min()
