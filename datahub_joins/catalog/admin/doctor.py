"""The preflight: what a recipe's run would meet, found without writing anything."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from datahub.utilities.server_config_util import RestServiceConfig

from datahub_joins.catalog.admin.recipe_files import open_pipeline
from datahub_joins.catalog.publish.definitions import PLATFORM_URN, missing_definitions
from datahub_joins.catalog.recipe.recipe_run import Run
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import entity_type
from datahub_joins.catalog.source import LakeJoinsSource
from datahub_joins.catalog.transformer import PolyJoinEmbeddings
from datahub_joins.errors import JoinsError
from datahub_joins.storage.files import open_file

_OLDEST_SERVER = (1, 3, 0)
_SAMPLED_TABLES = 20
_ME = "query { me { corpUser { urn } platformPrivileges { manageStructuredProperties } } }"
_GRANTED = """query ($actor: String!, $urn: String!) {
  getGrantedPrivileges(input: {actorUrn: $actor, resourceSpec: {resourceType: DATASET, resourceUrn: $urn}}) {
    privileges
  }
}"""


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    topic: str
    text: str


def examine(recipe: Path) -> Iterator[Finding]:
    """Raises JoinsError where the later checks cannot go on: a bad recipe, secret, server or listing."""
    pipeline = open_pipeline(recipe, dry_run=True)
    with pipeline.exit_stack, pipeline.inner_exit_stack:
        source = pipeline.source
        if not isinstance(source, LakeJoinsSource):
            raise JoinsError(f"The source of {recipe} is {pipeline.source_type}, not lake-joins.")
        yield Finding("ok", "Recipe", f"It publishes as {source.report.publisher}.")
        yield _server(source.catalog)
        run = source.start()
        yield from _lake(run, source)
        if source.catalog.online:
            yield _urns(run, source)
            yield _privileges(run, source.catalog)
        for transformer in pipeline.transformers:
            if isinstance(transformer, PolyJoinEmbeddings):
                yield _encoder(run, transformer)
                if source.catalog.online and not source.config.crosswalks:
                    text = "They go to the store, where readers of the catalog's SQL cannot reach them."
                    yield Finding("warning", "Crosswalks", f"{text} Set `crosswalks`.")
        yield from _work(run, source)


def _server(catalog: Catalog) -> Finding:
    if not catalog.online:
        return Finding("warning", "Server", "There is none, so URNs and privileges are not checked.")
    config: RestServiceConfig = catalog.graph.server_config
    if config.is_datahub_cloud or config.is_version_at_least(*_OLDEST_SERVER):
        return Finding("ok", "Server", f"{catalog.graph.config.server} runs {config.service_version}.")
    return Finding(
        "warning", "Server", f"Version {config.service_version} may refuse our properties; use 1.3 or newer."
    )


def _lake(run: Run, source: LakeJoinsSource) -> Iterator[Finding]:
    report, survey = source.report, run.inventory.survey
    yield Finding(
        "ok", "Lake", f"{report.tables_listed:,} tables listed, {report.tables_filtered:,} filtered out."
    )
    for root in survey.empty_roots:
        yield Finding("warning", "Lake", f"No table was found in {root}.")
    for entry in survey.skipped[:_SAMPLED_TABLES]:
        yield Finding("warning", "Lake", f"{entry.table} would be skipped: {entry.cause}.")
    tables = [located.table for located in run.tables.values() if located.table.size]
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


def _urns(run: Run, source: LakeJoinsSource) -> Finding:
    wanted = [t for t in run.inventory.survey.tables if source.config.table_pattern.allowed(t.table.name)]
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


def _privileges(run: Run, catalog: Catalog) -> Finding:
    me = catalog.ask(_ME)["me"]
    actor = me["corpUser"]["urn"]

    def granted(urn: str) -> list[str]:
        return catalog.ask(_GRANTED, actor=actor, urn=urn)["getGrantedPrivileges"]["privileges"]

    # A page that no policy can name stands for our pages, queries and records.
    ours = granted(f"urn:li:dataset:({PLATFORM_URN},any,PROD)")
    undefined = missing_definitions(catalog, column_labels=run.publisher.display.label_columns, jobs=False)
    needs = {
        "Edit Entity on the tables": all("EDIT_ENTITY" in granted(urn) for urn in islice(run.tables, 3)),
        "Edit Entity on our own entities": "EDIT_ENTITY" in ours,
        "Delete on our own entities": "DELETE_ENTITY" in ours,
        "Manage Structured Properties": me["platformPrivileges"]["manageStructuredProperties"]
        or all(entity_type(write.urn) != "structuredProperty" for write in undefined),
    }
    if lacking := [name for name, held in needs.items() if not held]:
        return Finding("problem", "Privileges", f"{actor} lacks: {'; '.join(lacking)}.")
    return Finding("ok", "Privileges", f"{actor} has those that a run needs.")


def _encoder(run: Run, transformer: PolyJoinEmbeddings) -> Finding:
    try:
        with transformer.connect(run.workspace) as encoder:
            encoder.embed(["preflight"])
            stale = sum(record.encoder != encoder.version for record in run.records.values())
            return Finding("ok", "Encoder", f"{encoder.version} answers; {stale:,} records need its vectors.")
    except JoinsError as error:
        return Finding("problem", "Encoder", str(error))


def _work(run: Run, source: LakeJoinsSource) -> Iterator[Finding]:
    steps = run.profiling.reading()
    actions = Counter(step.action for step in steps)
    yield Finding(
        "ok",
        "Would read",
        f"{len(steps) - actions['unchanged'] - actions['wait']:,} new or changed tables of {len(steps):,} "
        f"({sum(step.bytes for step in steps) / 1e6:,.1f} MB), and the key columns of their likely partners. "
        f"{actions['sample']:,} would be sampled, and {actions['wait']:,} would wait for a later run.",
    )
    waiting = {step.table.name for step in steps if step.action == "wait"}
    changed = [located for located in run.profiling.changed() if located.table.name not in waiting]
    urns, joins = {located.urn for located in changed}, run.ledger.joins.values()
    gone = run.inventory.gone
    yield Finding(
        "ok",
        "Would write",
        f"{len(changed):,} table records and their new joins; {sum(bool(j.tables & urns) for j in joins):,} "
        f"published joins would be measured again, and {sum(bool(j.tables & gone) for j in joins):,} "
        f"retracted with {len(gone):,} tables that are gone. `ingest --dry-run` counts every write.",
    )
    others = Counter(
        j.publisher for j in joins if j.tables & run.tables.keys() and j.publisher != run.publisher.name
    )
    if others:
        listed = ", ".join(f"{name} ({count:,})" for name, count in sorted(others.items()))
        yield Finding("ok", "Others", f"These tables also have joins from: {listed}.")
