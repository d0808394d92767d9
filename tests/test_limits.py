"""Input past a stated limit is refused before it can exhaust the machine."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from importlib.util import find_spec
import numpy as np, pandas as pd, pytest, qmodels
from scipy import sparse

y = np.arange(9000.0)
levels = np.linspace(0.001, 0.999, 1_000_000)
fitted = qmodels.create("constant").fit(y[:, None], y)
for attempt in (
    lambda: qmodels.create("forest", quantiles=levels).fit(y[:, None], y),
    lambda: fitted.predict_quantiles(y[:, None], levels),
    lambda: qmodels.compare(y[:, None], y, quantiles=levels),
):
    with pytest.raises(qmodels.InputError, match="1,000,000 levels, and the limit is 10,000"):
        attempt()

codes = pd.Categorical((y % 255).astype(int).astype(str))
categories = pd.DataFrame({f"code {column}": codes for column in range(400)})
numbers = np.random.default_rng(0).normal(size=(20, 30_000))
tables = {"linear": categories, "spline": categories, "mlp": numbers}
for name, X in list(tables.items())[: 3 if find_spec("torch") else 2]:
    with pytest.raises(qmodels.InputError, match="columns once .* the limit is"):
        qmodels.create(name).fit(X, y[: len(X)])

wide, signal = numbers[:, :15_000], 3 * numbers[:, 0]
for name, limit in {"linear": "5,000. Set alpha", "spline": "3,000. Drop"}.items():
    with pytest.raises(qmodels.InputError, match=f"15,000 columns .* the limit is {limit}"):
        qmodels.create(name).fit(wide, signal)
lasso = qmodels.create("linear", quantiles=[0.5], alpha=0.05).fit(wide, signal)
assert np.abs(lasso.coef_).argmax() == 0

with pytest.raises(qmodels.InputError, match="2,100,000 columns, and the limit is"):
    lasso.fit(sparse.eye_array(20, 2_100_000), signal)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap on memory.")
def test_too_many_levels_or_encoded_columns_are_refused_under_a_cap():
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    process = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
