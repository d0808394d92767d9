from importlib.util import find_spec

import pytest
from hypothesis import settings

from qmodels import MissingDependencyError

HAS_TORCH = find_spec("torch") is not None
collect_ignore = [] if HAS_TORCH else ["mlp"]

# Seeded, and with no deadline: the first example may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Without the optional torch, a test that comes to fit mlp is skipped."""
    try:
        return (yield)
    except MissingDependencyError as error:
        if HAS_TORCH or "torch" not in str(error):
            raise
        pytest.skip("needs torch")
