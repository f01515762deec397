import configparser
import importlib
import subprocess
import sys
import zipfile

import pytest

from tests.report.lakes import ROOT


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT], check=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_every_file_of_the_package(wheel):
    paths = [path for path in (ROOT / "datahub_joins").rglob("*") if "__pycache__" not in path.parts]
    package = {path.relative_to(ROOT).as_posix() for path in paths if path.is_file()}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == package
    data = ("py.typed", "models/ranker.txt", "models/encoder/encoder.safetensors", "report/assets/page.js")
    assert {f"datahub_joins/{name}" for name in data} <= package


def test_its_entry_points_load(wheel):
    groups = configparser.ConfigParser()
    groups.read_string(
        wheel.read(next(n for n in wheel.namelist() if n.endswith("entry_points.txt"))).decode()
    )
    for group, name in (
        ("console_scripts", "datahub-joins"),
        ("datahub.ingestion.source.plugins", "lake-joins"),
        ("datahub.ingestion.transformer.plugins", "polyjoin-embeddings"),
    ):
        module, attribute = groups[group][name].split(":")
        assert callable(getattr(importlib.import_module(module), attribute))
