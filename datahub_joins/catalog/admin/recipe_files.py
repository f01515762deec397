"""Recipes, loaded as the `datahub` command loads them, but with no version check."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datahub.configuration.common import ConfigurationError
from datahub.configuration.config_loader import load_config_file
from datahub.ingestion.run.pipeline import Pipeline, PipelineInitError
from datahub.ingestion.sink.datahub_rest import DatahubRestSink
from datahub.ingestion.sink.file import FileSinkConfig
from datahub.ingestion.sink.sink_registry import sink_registry
from expandvars import ExpandvarsException
from pydantic import ValidationError
from yaml import YAMLError

from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.recipe.delivery import SERVER_SINKS
from datahub_joins.errors import JoinsError


class _QuietPipeline(Pipeline):
    def _warn_old_cli_version(self) -> None:
        """The SDK would ask two public sites for its newest release, and has no public switch for that."""


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ConfigurationError, ExpandvarsException, PipelineInitError, ValidationError, YAMLError) as error:
        raise JoinsError(f"{path}: {_reason(error)}") from None


def _reason(error: BaseException) -> str:
    if isinstance(error.__cause__, JoinsError | ValidationError):
        return _reason(error.__cause__)
    if isinstance(error, ValidationError):
        # Pydantic's own message quotes the input, credentials included.
        return "; ".join(
            ": ".join(filter(None, (".".join(map(str, e["loc"])), e["msg"]))) for e in error.errors()
        )
    return str(error)


def lake_config(path: Path) -> LakeJoinsConfig:
    with _loading(path):
        source = load_config_file(path, allow_remote=False).get("source", {})
        return LakeJoinsConfig.model_validate(source.get("config"))


def _check_sink(sink: dict) -> None:
    """Fail where this sink would, without opening it."""
    try:
        config = (
            sink_registry.get(sink.get("type", ""))
            .get_config_class()
            .model_validate(sink.get("config") or {})
        )
    except KeyError:
        raise ConfigurationError(f"There is no sink of type {sink.get('type')!r}.") from None
    if isinstance(config, FileSinkConfig) and "://" not in config.filename:
        file = Path(config.filename).absolute()
        nearest = next(path for path in (file, *file.parents) if path.exists())
        if nearest.is_dir() == (nearest == file) or not os.access(nearest, os.W_OK):
            raise ConfigurationError(f"The sink cannot write the file {config.filename}.")


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """The sink warns that its own two defaults disagree, and then does the right thing."""
    return "Overriding GMS emit mode to ASYNC" not in record.getMessage()


def open_pipeline(path: Path, *, dry_run: bool = False) -> Pipeline:
    logging.getLogger(DatahubRestSink.__module__).addFilter(_is_worth_showing)
    with _loading(path):
        recipe = load_config_file(path, squirrel_original_config=True, allow_remote=False)
        raw = recipe.pop("__orig_config")
        if dry_run and recipe.get("sink") and recipe["sink"].get("type") not in SERVER_SINKS:
            _check_sink(recipe["sink"])
            recipe["sink"] = {"type": "blackhole"}  # Even in a dry run, the file sink empties its file.
        return _QuietPipeline.create(recipe, dry_run=dry_run, no_progress=True, raw_config=raw)
