import subprocess
import sys


def test_the_command_that_rebuilds_the_shipped_models_starts():
    command = [sys.executable, "-m", "datahub_joins.train.shipped", "--help"]
    assert "--folds" in subprocess.check_output(command, text=True)
