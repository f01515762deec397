"""What can be checked of the images without an engine."""

import http.server
import json
import re
import subprocess
import sys
import threading

import pytest
import yaml

from datahub_joins.catalog.admin.recipe_files import lake_config
from datahub_joins.cli import main
from tests.report.lakes import EXAMPLE, ROOT

DOCKER = ROOT / "docker"


def instructions(image, word):
    text = (DOCKER / f"{image}.Dockerfile").read_text(encoding="utf-8").replace("\\\n", "")
    return re.findall(rf"^{word} (.*)", text, re.MULTILINE)


@pytest.mark.parametrize("image", ["sidecar", "ingestion"])
def test_an_image_copies_installs_and_starts_what_exists(image):
    sent = (ROOT / ".dockerignore").read_text(encoding="utf-8").splitlines()
    for source in (name for line in instructions(image, "COPY") for name in line.split()[:-1]):
        assert (ROOT / source).exists() and f"!{source}" in sent
    (extras,) = re.findall(r"/src\[(.*)\]", "\n".join(instructions(image, "RUN")))
    declared = re.findall(r"^(\w+) = \[", (ROOT / "pyproject.toml").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(extras.split(",")) <= set(declared)
    name, *arguments = json.loads(*instructions(image, "CMD"))
    main.get_command(None, name).make_context(
        name, [a.replace("/etc/datahub-joins", str(DOCKER)) for a in arguments]
    )
    assert int(instructions(image, "USER")[-1]) > 0


@pytest.mark.parametrize(("status", "exit_status"), [(200, 0), (503, 1)])
def test_the_sidecars_health_check(status, exit_status):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status if self.path == "/health" else 404)
            self.end_headers()

    _, option, code = json.loads(instructions("sidecar", "HEALTHCHECK")[0].partition(" CMD ")[2])
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        check = [sys.executable, option, code.replace("8731", str(server.server_port))]
        assert subprocess.run(check, capture_output=True).returncode == exit_status


def test_the_recipe_loads_with_just_the_variables_that_compose_and_the_image_set(monkeypatch):
    service = yaml.safe_load((DOCKER / "compose.yml").read_text(encoding="utf-8"))["services"]["ingestion"]
    image = dict(pair.split("=") for pair in instructions("ingestion", "ENV")[0].split())
    for name, value in (image | service["environment"] | {"LAKE": str(EXAMPLE)}).items():
        monkeypatch.setenv(name, value)
    config = lake_config(DOCKER / "recipe.yml")
    assert (config.lake, config.models) == (str(EXAMPLE), "/models")
