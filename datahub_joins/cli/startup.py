"""Start-up time that the commands can save, because the process is theirs."""

import importlib
import sys


def import_lightgbm_alone() -> None:
    """LightGBM imports scikit-learn and pandas where they are installed, which takes longer than a small scan."""
    hidden = [name for name in ("sklearn", "pandas", "matplotlib", "dask") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]
