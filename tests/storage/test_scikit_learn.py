import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVR

import qmodels
from qmodels import InputError, QuantileAdapter, ResidualAdapter
from qmodels.storage.scikit_learn import _MODULES, find

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

X = np.random.default_rng(0).uniform(size=(80, 3)).round(1)
Y = X.sum(axis=1) + np.random.default_rng(1).uniform(size=80)
NEED_ARGUMENTS = {"ColumnTransformer", "FeatureUnion", "Pipeline", "_BinMapper"}
ESTIMATORS = [
    name
    for name in _MODULES
    if hasattr(find(name), "fit") and name not in NEED_ARGUMENTS and "Search" not in name
]


class Holder:
    def __init__(self, estimator):
        self.estimator = estimator

    fit = predict_quantiles = print


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_listed_class_answers_as_before(name, path):
    estimator = find(name)()
    few = {"n_estimators": 3, "max_iter": 20, "max_subpopulation": 50}
    estimator.set_params(**{key: few[key] for key in few.keys() & estimator.get_params().keys()})
    qmodels.save(Holder(estimator.fit(X, Y)), path)
    loaded = qmodels.load(path, trusted=[Holder]).estimator
    method = next(one for one in ("predict", "transform", "kneighbors") if hasattr(loaded, one))
    answers = [getattr(one, method)(X) for one in (loaded, estimator)]
    assert_array_equal(*(one.toarray() if hasattr(one, "toarray") else one for one in answers))


@pytest.mark.parametrize("scoring", [None, qmodels.Scorer("wis"), "r2"])
def test_a_search_over_a_pipeline_predicts_and_scores(scoring, examples, path):
    table = examples.table()
    encoder = make_column_transformer(
        (FunctionTransformer(np.log1p), ["size"]),
        (OneHotEncoder(drop="first", max_categories=5, sparse_output=False), ["kind", "town"]),
    )
    pipeline = make_pipeline(encoder.set_output(transform="pandas"), qmodels.create("linear"))
    search = GridSearchCV(
        pipeline, {"linearquantiles__alpha": [0, 1]}, cv=KFold(2), scoring=scoring
    )
    qmodels.save(search.fit(table, table["size"]), path)
    loaded = qmodels.load(path)
    assert_array_equal(*(qmodels.predict_quantiles(one, table) for one in (loaded, search)))
    assert loaded.score(table, table["size"]) == search.score(table, table["size"])


def test_what_cannot_be_checked_is_refused_by_name(path):
    with pytest.raises(InputError, match=r"ResidualAdapter\.estimator .*scikit-learn's SVR"):
        qmodels.save(ResidualAdapter(SVR(), width="constant").fit(X, Y), path)
    pipeline = make_pipeline(FunctionTransformer(lambda X: X), qmodels.create("linear"))
    with pytest.raises(InputError, match=r"steps\.func .* function"):
        qmodels.save(pipeline.fit(X, Y), path)


def test_trees_from_an_older_scikit_learn_gain_its_new_parameters(unpack, path):
    file = unpack("quantile-adapter")
    assert file.manifest["libraries"]["scikit-learn"] == "1.9.1"
    assert "categorical_features" not in file.state("DecisionTreeRegressor")
    qmodels.save(qmodels.load(file.write(path)), path)
    assert unpack(path).state("DecisionTreeRegressor")["categorical_features"] is None


def test_histogram_trees_are_checked(unpack, path):
    regressor = HistGradientBoostingRegressor(max_iter=2)
    qmodels.save(QuantileAdapter(regressor, quantiles=[0.5], calibrate=False).fit(X, Y), path)
    for field, value in [("left", 0), ("right", 10**6), ("feature_idx", 3), ("is_categorical", 1)]:
        file = unpack(path)
        next(array for array in file.arrays if array.dtype.names)[field][0] = value
        with pytest.raises(InputError, match="a tree"):
            qmodels.load(file.write(path.with_suffix(".bad")))


@pytest.mark.parametrize(
    ("field", "value"), [("left_child", 0), ("right_child", 10**6), ("feature", -3)]
)
def test_decision_trees_are_checked(field, value, unpack, path):
    file = unpack("quantile-adapter")
    file.array(file.state("Tree")["nodes"])[field][0] = value
    with pytest.raises(InputError, match="a tree"):
        qmodels.load(file.write(path))
