"""Run the installed `datahub-joins` command, as users do."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil

COMMAND = str(Path(sys.executable).with_name("datahub-joins"))


def run(*arguments: object) -> str:
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, encoding="utf-8")
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def run_json(*arguments: object) -> Any:
    return json.loads(run(*arguments, "--format", "json"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the process and its children together."""
    cpu_seconds: float
    """Theirs together too."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.1f} s of CPU), {self.megabytes:,.0f} MB"


def timed(*command: object) -> Cost:
    """The cost of a whole process."""
    with tempfile.TemporaryFile() as errors:
        start, cpu_before, peak = time.perf_counter(), _cpu_of_children(), 0
        process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors)
        waiter = threading.Thread(target=process.wait)
        waiter.start()
        while waiter.is_alive():
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
                )
            waiter.join(0.2)
        seconds = time.perf_counter() - start
        if process.returncode:
            errors.seek(0)
            sys.exit(errors.read().decode()[-2000:])
    return Cost(seconds, peak / 1e6, _cpu_of_children() - cpu_before)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def timed_recipe(folder: Path, source: dict) -> Cost:
    """A recipe whose sink is `folder`/metadata.json."""
    recipe = {
        "source": source,
        "sink": {"type": "file", "config": {"filename": str(folder / "metadata.json")}},
    }
    (folder / "recipe.yml").write_text(json.dumps(recipe))
    return timed(COMMAND, "ingest", folder / "recipe.yml")
