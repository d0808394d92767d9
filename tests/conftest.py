from importlib.util import find_spec

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

# Seeded, and with no deadline: the first example may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules are loaded, which varies from run to run.
providers._get_local_constants = lambda: providers._local_constants

HAS_TORCH = find_spec("torch") is not None
collect_ignore = [] if HAS_TORCH else ["mlp"]


def pytest_runtest_setup(item):
    if not HAS_TORCH and "mlp" in item.name:
        pytest.skip("needs torch")
