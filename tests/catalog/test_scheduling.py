"""The steps of docs/scheduling.md, and a run on a machine without OpenMP, as DataHub's slim executor is."""

import os
import re
import subprocess
import sys
from importlib.metadata import metadata, version
from textwrap import dedent

import pytest
import yaml
from datahub.executor.execution.pip_requirements_policy import validate_extra_pip_requirements
from datahub.executor.execution.sub_process_task_common import SubProcessRecipeTaskArgs
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from datahub_joins.catalog.admin.recipe_files import lake_config
from tests.catalog.shop import SECRET, SHOP_JOINS
from tests.report.lakes import ROOT


def pasted(language):
    page = (ROOT / "docs/scheduling.md").read_text(encoding="utf-8")
    return dedent(re.search(rf"```{language}\n(.*?) *```", page, re.DOTALL)[1])


def test_the_executor_accepts_the_entry_to_paste():
    task = SubProcessRecipeTaskArgs.model_validate({"recipe": "{}", "extra_pip_requirements": pasted("json")})
    validate_extra_pip_requirements(task.extra_pip_requirements, task.extra_pip_requirements)
    (entry,) = map(Requirement, task.extra_pip_requirements)
    name, release, *_ = parse_wheel_filename(entry.url.rpartition("/")[2])
    assert (entry.name, str(release)) == (name, version("datahub-joins"))
    assert "s3" in entry.extras and entry.extras <= set(metadata(name).get_all("Provides-Extra"))


def test_the_recipe_to_paste_keeps_its_name_and_takes_the_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("DATAHUB_JOINS_SECRET", SECRET)
    (tmp_path / "recipe.yml").write_text(pasted("yaml"))
    assert lake_config(tmp_path / "recipe.yml").secret.get_secret_value() == SECRET
    assert yaml.safe_load(pasted("yaml")).keys() == {"pipeline_name", "source"}


@pytest.fixture
def without_openmp(tmp_path):
    """Runs a command in a process where importing LightGBM fails as it does without libgomp."""
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT)))}
        command = [sys.executable, "-m", "datahub_joins", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_a_recipe_runs_without_openmp(site, without_openmp):
    (site.folder / "recipe.yml").write_text(
        yaml.safe_dump({"pipeline_name": "shop", "source": site.source()})
    )
    result = without_openmp("ingest", "recipe.yml")
    assert result.returncode == 0, result.stderr
    assert site.joins().keys() == SHOP_JOINS


def test_training_says_what_to_install(without_openmp):
    result = without_openmp("retrain", "freyja")
    assert result.returncode == 1
    assert "apt-get install libgomp1" in result.stderr and "Traceback" not in result.stderr
