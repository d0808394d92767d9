"""A short command's time goes on imports, and half of that is work that it has no use for."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_UNUSED = "scipy.stats"


@contextmanager
def quick_imports() -> Iterator[None]:
    """Import with no garbage collection, and scikit-learn without the statistics that it loads."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        if _UNUSED not in sys.modules:
            stand_in = sys.modules[_UNUSED] = _Deferred(_UNUSED)
            try:
                import_module("sklearn.base")
            finally:
                stand_in.withdraw()
        yield
    finally:
        gc.freeze()  # Modules live to the end, so later collections need not visit them.
        if was_collecting:
            gc.enable()


class _Deferred(ModuleType):
    """Imports the real module on first use. `LazyLoader`'s would do so on a mere `import`."""

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)
