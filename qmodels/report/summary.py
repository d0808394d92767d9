"""A comparison in plain sentences, shared by the terminal, the notebook and the page."""

import numpy as np
import pandas as pd

from qmodels.evaluation.benchmark.standings import Standings
from qmodels.evaluation.diagnostics.audit import Audit
from qmodels.evaluation.diagnostics.breaches import breach_side
from qmodels.evaluation.harness.backtest import Backtest
from qmodels.evaluation.harness.candidates import BASELINE
from qmodels.evaluation.harness.results import Results
from qmodels.evaluation.scoring.significance import SIGNIFICANCE
from qmodels.report.wording import VISIBLE_LIFT, amounts, counted, listed, percent, rough_percent

# With enough rows every flaw is significant. These are the least that are worth a sentence.
NOTABLE_MISS_RATIO = 1.3
NOTABLE_LEVEL_GAP = 0.02
NOTABLE_SHARE = 0.005
# Below this, a check that finds nothing says little.
FEW_ROWS = 200


def opening(results: Results) -> list[str]:
    """Which model to use, how sure that is, and where it fails."""
    leader = results.contenders[0]
    first, *rest = faults(results.audits[leader], results.data.target_name)
    return [verdict(results), f"Checks of {leader}: {first[0].lower()}{first[1:]}", *rest]


def held_out(results: Results, name: str) -> list[str]:
    """How one model did on the rows that were held out."""
    scores = results.leaderboard.loc[name]
    loss, width = (amounts(scores[[of]])[0] for of in ("pinball", "width"))
    side = "below" if scores["skill"] >= 0 else "above"
    lines = [f"Pinball loss {loss}, {abs(scores['skill']):.1%} {side} the baseline's."]
    if not np.isnan(nominal := scores["nominal_coverage"]):
        lines.append(
            f"Coverage {scores['coverage']:.1%} for the {percent(nominal)} interval, "
            f"whose mean width is {width}.{_ties_note(results.leaderboard.loc[[name]])}"
        )
    lines += faults(results.audits[name], results.data.target_name)
    return [f"Out of sample ({setting(results)}):", *(f"  {line}" for line in lines)]


def verdict(results: Results) -> str:
    """Which model to use, and how sure that is."""
    leader, *rivals = results.contenders
    board = results.leaderboard
    if len(board) == 1:
        return "No winner: only the baseline ran."
    if rivals:
        tie = f"No clear winner: the data cannot tell {leader} from {listed(rivals)}."
        return f"{tie} {_advice(results)}"
    if leader == BASELINE:
        return "The baseline wins: every other model does worse than ignoring the features."
    shares = results.differences.iloc[1][["difference", "low", "high"]] / board["pinball"].iloc[1]
    saved, low, high = map(rough_percent, shares)
    return (
        f"{leader} wins: its loss is {saved} below that of {board.index[1]}, the next best "
        f"(between {low} and {high}, with 95% confidence)."
    )


def faults(audit: Audit, target: str) -> list[str]:
    """A sentence for each way in which a model fails, or one to say that none was found."""
    runs, spots = _runs_of_breaches(audit), audit.weak_spots
    # The sentence on runs already names the worst period.
    spots = spots[spots["kind"] != "time"] if runs else spots
    found = [*runs, *_coverage_faults(spots), *_level_faults(audit)]
    if audit.negative_share >= NOTABLE_SHARE:
        share = rough_percent(audit.negative_share)
        found.append(f"It predicts below 0 in {share} of rows, though {target} is never negative.")
    if audit.crossing_share >= NOTABLE_SHARE:
        found.append(f"Its quantiles cross in {rough_percent(audit.crossing_share)} of rows.")
    if found:
        return found
    kinds = listed([*dict.fromkeys(["level", *audit.coverage["kind"]])])
    caveat = ", but so few rows can hide one" if len(audit.forecast.rows.y) < FEW_ROWS else ""
    return [f"No clear fault shows by {kinds}{caveat}."]


def setting(results: Results) -> str:
    """What was predicted, and how the rows were split."""
    plan, structure = results.plan, results.data.structure
    tested, total = np.count_nonzero(np.bincount(results.tested)), len(results.data.table)
    parts = [
        f"{tested:,} rows" if tested == total else f"{tested:,} of {total:,} rows",
        *["weighted"] * ("sample_weight" in structure),
        counted(len(plan.quantiles), "level"),
    ]
    if not plan.is_given:
        parts.append(
            ("a fixed test set" if plan.cv is None else counted(len(plan.folds), "fold"))
            + " forward in time" * ("time" in structure)
            + " with groups kept whole" * ("groups" in structure)
        )
    if isinstance(plan.cv, Backtest):
        parts += [f"a sliding window of {plan.cv.window}"] * (plan.cv.window is not None)
        parts += [f"a gap of {plan.cv.gap}"] * bool(plan.cv.gap)
        parts += [f"updates every {plan.cv.update_every}"] * (plan.cv.update_every is not None)
    return ", ".join(parts)


def interval_note(results: Results) -> str:
    """Which interval the leaderboard's coverage and width describe."""
    board = results.leaderboard
    nominal = board["nominal_coverage"].iloc[0]
    if np.isnan(nominal):
        return "There is no coverage or width: they need a pair of levels such as 0.05 and 0.95."
    note = f"Coverage and width are those of the central {percent(nominal)} interval."
    return note + _ties_note(board)


def clock_note(results: Results) -> str:
    """What it means that some features only move one way in time, if any do."""
    if not results.data.clocks or results.plan.is_given:
        return ""
    names = listed([repr(name) for name in results.data.clocks[:5]], "and")
    return (
        f"Later rows lie beyond the training range of {names}, as they would in use: trees hold "
        "their last level there, and linear models extend the trend."
    )


def notices(results: Results) -> list[str]:
    """A line for each failure and each warning."""
    return [
        f"{name} {reason}" for name, reason in results.failures.items()
    ] + results.all_warnings()


def benchmark_notices(standings: Standings) -> list[str]:
    """A line for each failure and each warning, after all the data sets that had it."""
    places: dict[str, list[str]] = {}
    for name, found in standings.findings.items():
        for line in [f"{model} {why}" for model, why in found.failures.items()] + found.warnings:
            places.setdefault(line, []).append(name)
    return [f"On {listed(names, 'and')}: {line}" for line, names in places.items()]


def workload(standings: Standings) -> str:
    return (
        f"{counted(len(standings.findings), 'data set')}: {counted(standings.n_fitted, 'fit')} "
        f"made, {standings.n_reused:,} reused."
    )


def _ties_note(board: pd.DataFrame) -> str:
    lift = board["coverage"] - board["nominal_coverage"] - board["coverage_error"]
    if lift.max() > VISIBLE_LIFT:
        return " Many rows lie exactly on a bound, so even a right interval covers more."
    return ""


def _advice(results: Results) -> str:
    if results.contenders[0] == BASELINE:
        return "No model beats ignoring the features."
    if BASELINE in results.contenders:
        return "Even the leader does not clearly beat ignoring the features."
    if results.plan.is_given:
        return f"{results.contenders[0]} has the lowest loss."
    board = results.leaderboard.loc[results.contenders]
    leader, fastest = board.index[0], (board["fit_seconds"] + board["predict_seconds"]).idxmin()
    if fastest == leader:
        return f"Use {leader}, which has the lowest loss and is the fastest of them."
    return f"Use {leader} for the lowest loss, or {fastest} for speed."


def _coverage_faults(spots: pd.DataFrame) -> list[str]:
    """The worst bin of the two worst ways to cut the rows."""
    spots = spots[spots["miss_rate"] >= NOTABLE_MISS_RATIO * spots["nominal_miss_rate"]]
    return [
        _weak_spot(spot) for _, spot in spots.drop_duplicates(["kind", "by"]).head(2).iterrows()
    ]


def _weak_spot(spot: pd.Series) -> str:
    subject = "the prediction" if spot["kind"] == "prediction" else spot["by"]
    place = f"{'When' if spot['kind'] == 'time' else 'Where'} {subject} is {spot['bin']}"
    rate, nominal = rough_percent(spot["miss_rate"]), spot["nominal_miss_rate"]
    if np.isnan(spot["level"]):
        miss = f"outside its {percent(1 - nominal)} interval"
    else:
        miss = f"{breach_side(spot['level'])} its {spot['level']:g} quantile"
    return f"{place}, {rate} of rows fall {miss}, not {percent(nominal)}."


def _runs_of_breaches(audit: Audit) -> list[str]:
    """Long runs widen every error bar until no period is flagged, yet the runs are the fault."""
    if audit.forecast.moments is None:
        return []
    tests = audit.breaches.set_index("level")
    tests = tests[tests["christoffersen_p"] < SIGNIFICANCE / len(tests)]
    periods = audit.misses.query("kind == 'time'")
    periods = periods[periods["level"].isin(tests.index)]
    if periods.empty:
        return []
    worst = periods.iloc[0]
    test = tests.loc[worst["level"]]
    if worst["miss_rate"] < NOTABLE_MISS_RATIO * worst["nominal_miss_rate"]:
        return []
    return [
        f"Its breaches come in runs of up to {test['longest_run']:,}: "
        f"{rough_percent(test['rate'])} of rows fall {test['side']} its {worst['level']:g} "
        f"quantile overall, but {rough_percent(worst['miss_rate'])} in its worst period, "
        f"{worst['bin']}."
    ]


def _level_faults(audit: Audit) -> list[str]:
    table = audit.calibration[audit.calibration["flagged"]]
    gaps = (table["share"] - table["level"]).abs()
    # A point or two matters little at the median, and a great deal in a tail.
    tails = np.minimum(table["level"], 1 - table["level"])
    notable = gaps[gaps >= np.minimum(NOTABLE_LEVEL_GAP, (NOTABLE_MISS_RATIO - 1) * tails)]
    if notable.empty:
        return []
    level, share = table.loc[(notable / tails).idxmax(), ["level", "share"]]
    side, seen, due = ("below", share, level) if level <= 0.5 else ("above", 1 - share, 1 - level)
    return [
        f"Overall, {rough_percent(seen)} of rows fall {side} its {level:g} quantile, "
        f"not {percent(due)}."
    ]
