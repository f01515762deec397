"""Run the installed `datahub-joins` command, as users do."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

COMMAND = str(Path(sys.executable).with_name("datahub-joins"))


def run(*arguments: object) -> str:
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, encoding="utf-8")
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def run_json(*arguments: object) -> Any:
    return json.loads(run(*arguments, "--format", "json"))
