"""Time that the commands can save, and a library cannot, because the process is theirs."""

import atexit
import functools
import gc
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


@functools.cache
def tune_process() -> None:
    # Imports, profiles and records make many objects and few cycles, which the collector would walk again and
    # again, and several times more as the interpreter shuts down.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.meta_path.insert(0, _LightGbmFinder())


class _LightGbmFinder:
    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(fullname) if fullname == "lightgbm" else None
        if spec and spec.origin:
            spec.loader = _AloneLoader(fullname, spec.origin)
        return spec


class _AloneLoader(SourceFileLoader):
    """LightGBM imports scikit-learn and pandas where they are installed, which takes longer than a small scan."""

    def exec_module(self, module: ModuleType) -> None:
        hidden = [name for name in ("sklearn", "pandas", "matplotlib", "dask") if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            super().exec_module(module)
        finally:
            for name in hidden:
                del sys.modules[name]
