from unittest import mock

import yaml
from datahub.ingestion.run import pipeline
from datahub.ingestion.run.pipeline import Pipeline

from tests.catalog.shop import run_pipeline

# Taken before the tests' own guard replaces it. If the SDK renames it, this fails, and recipe.py must follow.
SDK_VERSION_CHECK = Pipeline._warn_old_cli_version


def test_our_commands_do_not_ask_public_sites_for_the_sdks_newest_release(site, monkeypatch):
    asked = mock.Mock(return_value=None)
    monkeypatch.setattr(pipeline, "retrieve_version_stats", asked)
    monkeypatch.setattr(Pipeline, "_warn_old_cli_version", SDK_VERSION_CHECK)
    (site.folder / "recipe.yml").write_text(yaml.safe_dump({"source": site.source(), "sink": site.sink}))
    site.command("ingest", "recipe.yml")
    assert asked.call_count == 0
    run_pipeline(site.source(), site.sink)
    assert asked.call_count == 1
