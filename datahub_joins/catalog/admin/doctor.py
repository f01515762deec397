"""The preflight: what a recipe's run would meet, found without writing to the catalog."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from datahub.ingestion.run.pipeline import Pipeline
from datahub.utilities.server_config_util import RestServiceConfig
from msgspec.structs import replace

from datahub_joins.catalog.admin.database_checks import check_database
from datahub_joins.catalog.admin.privileges import report_needs, run_needs, unmet, usage_needs
from datahub_joins.catalog.admin.recipe_files import open_pipeline
from datahub_joins.catalog.publish.definitions import PLATFORM_URN, missing_definitions
from datahub_joins.catalog.recipe.delivery import SERVER_SINKS
from datahub_joins.catalog.recipe.recipe_run import RecipeRun
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import Write
from datahub_joins.catalog.source import LakeJoinsSource
from datahub_joins.catalog.transformer import PolyJoinEmbeddings
from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake.reader import is_splittable, open_table
from datahub_joins.matching.crosswalks import Crosswalks
from datahub_joins.matching.row_matcher import Match
from datahub_joins.models.loading import Model
from datahub_joins.pipeline.planning import PlannedRead
from datahub_joins.records.tables import Skipped, Table
from datahub_joins.storage.files import open_file
from datahub_joins.workers import map_tables
from datahub_joins.workspace import Workspace

_OLDEST_SERVER = (1, 3, 0)
_OLDEST_WITH_FILTER = (1, 5, 0)
_SAMPLED_TABLES = 20
_PROBE_FILE = "datahub-joins-doctor.parquet"


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    topic: str
    text: str


def examine(recipe: Path) -> Iterator[Finding]:
    """Raises JoinsError where the later checks cannot go on: a bad recipe, sink, store, secret, server or listing."""
    pipeline = open_pipeline(recipe, dry_run=True)
    with pipeline.exit_stack, pipeline.inner_exit_stack:
        source = pipeline.source
        if not isinstance(source, LakeJoinsSource):
            raise JoinsError(f"The source of {recipe} is {pipeline.source_type}, not lake-joins.")
        yield Finding("ok", "Recipe", f"It publishes as {source.report.publisher}.")
        yield _server(source.catalog)
        run = source.start(count_rows=False)
        yield from _lake(run, source)
        yield _attempt("Models", lambda: _models(run.workspace))
        if scheduler := source.config.dask_scheduler:
            yield _attempt("Dask", lambda: _cluster(scheduler))
        if source.catalog.online:
            yield _urns(run, source)
            # As in a run, this fails on a soft-deleted property.
            undefined = missing_definitions(
                source.catalog,
                column_labels=source.config.label_columns,
                jobs=source.config.lineage == "direct",
            )
            if pipeline.sink_type in SERVER_SINKS:
                yield _privileges(run, source, pipeline, undefined)
            if source.config.read_usage and source.config.discover:
                yield _usage(source)
        for transformer in pipeline.transformers:
            if isinstance(transformer, PolyJoinEmbeddings):
                yield _encoder(run, transformer)
                if source.config.crosswalks:
                    yield _attempt("Crosswalks", lambda: _crosswalks(run.workspace))
                elif source.catalog.online:
                    text = "They go to the store, where readers of the catalog's SQL cannot reach them."
                    yield Finding("warning", "Crosswalks", f"{text} Set `crosswalks`.")
        plan = run.table_records.reading()
        for listed in run.inventory.survey.databases:
            for level, text in check_database(listed, run.workspace.databases, plan):
                yield Finding(level, "Database", text)
        yield from _work(run, plan)


def _attempt(topic: str, check: Callable[[], str]) -> Finding:
    """`check` does a small part of a run's work, and either says what it found or fails as the run would."""
    try:
        return Finding("ok", topic, check())
    except (JoinsError, OSError) as error:
        return Finding("problem", topic, str(error))


def _server(catalog: Catalog) -> Finding:
    if not catalog.online:
        return Finding("warning", "Server", "There is none, so URNs and privileges are not checked.")
    config: RestServiceConfig = catalog.graph.server_config
    text = f"{catalog.graph.config.server} runs {config.service_version}."
    if config.is_datahub_cloud or config.is_version_at_least(*_OLDEST_WITH_FILTER):
        return Finding("ok", "Server", text)
    if config.is_version_at_least(*_OLDEST_SERVER):
        text += (
            " Before 1.5, ENABLE_STRUCTURED_PROPERTIES_SYSTEM_UPDATE=true can empty the 'Joinable tables' search "
            "filter, and can fail the index build of an upgrade. Leave it off, or upgrade first."
        )
        return Finding("warning", "Server", text)
    return Finding("warning", "Server", f"{text} It may refuse our properties; use 1.5 or newer.")


def _lake(run: RecipeRun, source: LakeJoinsSource) -> Iterator[Finding]:
    report, survey = source.report, run.inventory.survey
    yield Finding(
        "ok", "Lake", f"{report.tables_listed:,} tables listed, {report.tables_filtered:,} filtered out."
    )
    for root in survey.empty_roots:
        yield Finding("warning", "Lake", f"No table was found in {root}.")
    skipped = [*_unreadable_formats(run), *run.inventory.skipped]
    # A damaged table is the lake's fault, but a missing extra is the install's, and costs a whole format.
    uninstalled = {entry.cause: entry for entry in skipped if "' extra" in entry.cause}
    for entry in islice(uninstalled.values(), _SAMPLED_TABLES):
        yield Finding("problem", "Extras", f"{entry.table} would be skipped: {entry.cause}.")
    for entry in islice((entry for entry in skipped if entry.cause not in uninstalled), _SAMPLED_TABLES):
        yield Finding("warning", "Lake", f"{entry.table} would be skipped: {entry.cause}.")
    tables = _in_files(run)
    sampled = tables[:: len(tables) // _SAMPLED_TABLES + 1]
    refused = []
    for table in sampled:
        try:
            with open_file(max(table.files, key=lambda file: file.size), run.workspace.access) as stream:
                stream.read(1)
        except (JoinsError, OSError):
            refused.append(table.name)
    if refused:
        yield Finding("problem", "Access", f"These tables can be listed but not read: {', '.join(refused)}.")
    elif sampled:
        yield Finding("ok", "Access", f"A file was read in each of {len(sampled)} tables.")


def _in_files(run: RecipeRun) -> list[Table]:
    return [each.table for each in run.tables.values() if each.table.size and not each.table.database]


def _unreadable_formats(run: RecipeRun) -> Iterator[Skipped]:
    """Open the smallest table of each format, which shows whether the format's extra is installed."""
    tables = sorted(_in_files(run), key=lambda table: -table.size)
    for table in {table.format: table for table in tables}.values():
        part = replace(table, files=table.files[:1]) if is_splittable(table) else table
        try:
            open_table(part, run.workspace.access)
        except UnreadableTable as error:
            yield Skipped(table.name, str(error))


def _models(workspace: Workspace) -> str:
    models, retrained = workspace.models, []
    for field in fields(models):
        model = getattr(models, field.name)
        shipped = Model.load(model.name)
        model.predict(dict.fromkeys(shipped.features, np.zeros(1)))
        if model != shipped:
            retrained.append(model.name)
    location = workspace.model_shelf.location
    return f"They load. Retrained ones in {location}: {', '.join(retrained) or 'none'}."


def _cluster(scheduler: str) -> str:
    list(map_tables(len, ["probe"], [(0, "csv")], scheduler))
    return f"A worker of {scheduler} answers."


def _crosswalks(workspace: Workspace) -> str:
    folder = Crosswalks(str(workspace.crosswalks), workspace.access)
    count = len(folder.names())
    folder.write(_PROBE_FILE, {("probe",): Match(("probe",), 1)})
    folder.remove([_PROBE_FILE])
    return f"{workspace.crosswalks} holds {count:,}, and a file was written and deleted there."


def _urns(run: RecipeRun, source: LakeJoinsSource) -> Finding:
    wanted = [t for t in run.inventory.survey.tables if source.config.allows_table(t.table)]
    known = source.catalog.known(located.urn for located in wanted)
    text = f"{len(known):,} of {len(wanted):,} tables are in the catalog."
    missing = next((located for located in wanted if located.urn not in known), None)
    if not missing:
        return Finding("ok", "URNs", text)
    text += f" One that is not: {missing.urn}."
    found = source.catalog.search_datasets(query=missing.table.name.rpartition("/")[2])
    if alike := [urn for urn in islice(found, 3) if PLATFORM_URN not in urn]:
        text += f" The catalog has {', '.join(alike)}. Check platform_instance, env and urn_mapping."
    if source.config.create_missing_tables:
        return Finding("warning", "URNs", f"{text} The missing ones would be created.")
    return Finding("warning" if known else "problem", "URNs", f"{text} The missing ones would be skipped.")


def _privileges(
    run: RecipeRun, source: LakeJoinsSource, pipeline: Pipeline, undefined: list[Write]
) -> Finding:
    tables = run.tables.keys() | run.inventory.dropped
    needs = [*run_needs(source.config, source.catalog, tables, undefined), *report_needs(pipeline.config)]
    actor, lacking = unmet(source.catalog, needs)
    if not lacking:
        return Finding("ok", "Privileges", f"{actor} has those that a run needs.")
    urns = defaultdict(list)
    for need in lacking:
        urns[f"{need.privilege} on {need.on}"].append(need.urn)
    listed = "; ".join(f"{what}, such as {min(where)}" for what, where in urns.items())
    text = f"{actor} lacks: {listed}. docs/privileges.md has policies to apply."
    # Without Execute the SDK logs a traceback, and the run goes on.
    harmless = all(need.privilege == "Execute" for need in lacking)
    return Finding("warning" if harmless else "problem", "Privileges", text)


def _usage(source: LakeJoinsSource) -> Finding:
    actor, lacking = unmet(source.catalog, usage_needs(source.config))
    if not lacking:
        return Finding("ok", "Usage", f"{actor} may read the catalog's queries, views and dbt tests.")
    return Finding(
        "warning",
        "Usage",
        f"{actor} may not read all {', '.join(need.on for need in lacking)}, so a run can miss the joins that "
        "people have written. Apply recipes/policies/usage.json, or set `read_usage: false`.",
    )


def _encoder(run: RecipeRun, transformer: PolyJoinEmbeddings) -> Finding:
    try:
        with transformer.connect(run.workspace) as encoder:
            encoder.embed(["preflight"])
            run.workspace.models_for(encoder)
            stale = sum(record.encoder != encoder.version for record in run.records.values())
            return Finding("ok", "Encoder", f"{encoder.version} answers; {stale:,} records need its vectors.")
    except JoinsError as error:
        return Finding("problem", "Encoder", str(error))


def _work(run: RecipeRun, steps: list[PlannedRead]) -> Iterator[Finding]:
    actions = Counter(step.action for step in steps)
    yield Finding(
        "ok",
        "Would read",
        f"{actions['read'] + actions['sample']:,} new or changed tables of {len(steps):,} "
        f"({sum(step.bytes for step in steps) / 1e6:,.1f} MB), and the key columns of their likely partners. "
        f"{actions['sample']:,} would be sampled, and {actions['wait']:,} would wait for a later run.",
    )
    urns = run.table_records.outdated(steps)
    joins = run.stored.joins.values()
    gone = run.inventory.gone
    yield Finding(
        "ok",
        "Would write",
        f"{len(urns):,} table records and their new joins; {sum(bool(j.tables & urns) for j in joins):,} "
        f"published joins would be measured again, and {sum(bool(j.tables & gone) for j in joins):,} "
        f"retracted with {len(gone):,} tables that are gone. `ingest --dry-run` counts every write.",
    )
    staying, retractable = run.published_joins(run.stored.decisions)
    try:
        run.check_retractions(retractable, staying)
    except JoinsError as error:
        yield Finding("problem", "Would stop", str(error))
    others = Counter(
        j.publisher for j in joins if j.tables & run.tables.keys() and j.publisher != run.publisher.name
    )
    if others:
        listed = ", ".join(f"{name} ({count:,})" for name, count in sorted(others.items()))
        yield Finding("ok", "Others", f"These tables also have joins from: {listed}.")
