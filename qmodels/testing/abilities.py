"""Checks that what a model declares is true, and that it saves and loads."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from qmodels.errors import InputError
from qmodels.storage import load, save
from qmodels.storage.graph import Encoder
from qmodels.testing.check import check, expect, expect_same
from qmodels.testing.protocol import takes_levels
from qmodels.testing.subject import Subject, ask, fit, loss

# The distribution of 20 neighbours has steps of 0.05.
CDF_SLACK = 0.06


@check(
    remedy="Compute each level that is asked for. A model that knows only its fitted levels leaves "
    "any_level False, and raises a ValueError that says which levels to refit with."
)
def an_unfitted_level_is_served_or_refused(subject: Subject) -> None:
    if not takes_levels(subject):
        return
    try:
        low, middle, high = ask(subject.fitted, subject.new_X, [0.25, 0.37, 0.5]).mean(axis=0)
    except ValueError:
        if "any level" in subject.traits:
            raise
    else:
        expect(low < middle < high, "The quantile at 0.37 is not between those at 0.25 and 0.5.")
        moved = np.abs([low, high] - subject.predictions[:, 2:4].mean(axis=0)).max()
        expect(moved < 0.1, f"Asking for 0.37 moves the levels beside it by {moved:.2g}.")


@check("cdf", remedy="Return P(Y <= y) of the distribution that the quantiles come from.")
def the_cdf_inverts_the_quantiles(subject: Subject) -> None:
    X, quartiles = subject.new_X[:200], subject.predictions[:200, [2, 4]]
    values = np.full(200, -1e6), *quartiles.T, np.full(200, 1e6)
    chances = np.array([np.median(subject.fitted.predict_cdf(X, y)) for y in values])
    expect(
        np.abs(chances - [0, 0.25, 0.75, 1]).max() < CDF_SLACK,
        f"predict_cdf gives {chances.round(2)} far below, at the two quartiles, and far above.",
    )


@check("sparse", remedy="Handle a SciPy CSR array as X, or leave accepts_sparse False.")
def sparse_features_work(subject: Subject) -> None:
    predictions = ask(subject.fit(csr_array(subject.X), subject.y), csr_array(subject.new_X))
    ratio = loss(subject.new_y, predictions) / loss(subject.new_y, subject.predictions)
    expect(ratio < 1.2, f"The loss on a sparse X is {ratio:.1f} times that on a dense one.")


@check(
    "monotone",
    remedy="Constrain every level, and whatever is added to it afterwards. "
    "qmodels.read_directions reads the parameter.",
)
def monotone_holds_against_the_data(subject: Subject) -> None:
    model = fit(subject.fresh(monotone={"x": 1}), pd.DataFrame({"x": -subject.X[:, 0]}), subject.y)
    fall = -np.diff(ask(model, pd.DataFrame({"x": np.linspace(-5, 5, 200)})), axis=0).min()
    expect(fall < 1e-9, f"With monotone={{'x': 1}}, a quantile falls by {fall:.2g} as x rises.")


@check(
    "base",
    remedy="Let _held_out_quantiles give each training row, in order, the quantiles of a fit that "
    "did not see it. Or return None.",
)
def held_out_quantiles_are_out_of_sample(subject: Subject) -> None:
    held_out = subject.fitted.held_out_quantiles()
    if held_out is None:
        return
    known = ~np.isnan(held_out).any(axis=1)
    ratio = loss(subject.y[known], held_out[known]) / loss(subject.new_y, subject.predictions)
    expect(0.8 < ratio < 1.5, f"Their loss is {ratio:.0%} of the loss on new rows.")


@check(
    remedy="Keep fitted state as numbers, text, bytes, lists, dicts and arrays. Turn any other "
    "object into those in export_state, and back in restore_state."
)
def saves_and_loads(subject: Subject) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        try:
            save(subject.fitted, path)
        except InputError:
            if "saving" in subject.traits:
                raise
            return  # The protocol does not promise it, and the refusal is plain.
        loaded = load(path, trusted=_unregistered_classes(subject.fitted))
    expect_same(ask(loaded, subject.new_X), subject.predictions, "after loading", slack=0)


def _unregistered_classes(model: object) -> list[type]:
    encoder = Encoder()
    encoder.encode(model, type(model).__name__)
    return encoder.classes.own_classes()
