"""Time that a command or a worker can save, and a library cannot, because the process is theirs."""

import atexit
import functools
import gc


@functools.cache
def tune_process() -> None:
    # Imports, profiles and records make many objects and few cycles, which the collector would walk again and
    # again, and several times more as the interpreter shuts down.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
