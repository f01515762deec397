"""What a dbt project's `manifest.json` knows: its models' SQL, its `relationships` tests and its semantic models."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import msgspec
from msgspec import Struct

from datahub_joins.usage.knowledge import Dataset, Knowledge, Query, relationship
from datahub_joins.usage.scripts import referenced, statements_of

RELATIONS = ("model", "seed", "snapshot", "source")


class _Test(Struct):
    name: str = ""
    kwargs: dict[str, Any] = {}


class _Dependencies(Struct, frozen=True):
    nodes: tuple[str, ...] = ()


class Node(Struct):
    resource_type: str
    name: str
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    source_name: str = "ref"
    language: str | None = "sql"
    raw_code: str | None = None
    compiled_code: str | None = None
    depends_on: _Dependencies = _Dependencies()
    config: dict[str, Any] = {}
    test_metadata: _Test | None = None
    package_name: str = ""
    version: str | int | float | None = None
    original_file_path: str = ""
    patch_path: str | None = None
    """The YAML file that describes a model, as `package://path`."""
    description: str = ""
    columns: dict[str, msgspec.Raw] = {}

    @property
    def stored_name(self) -> str:
        return ".".join(
            filter(None, (self.database, self.schema, self.identifier or self.alias or self.name))
        )


class _Entity(Struct):
    name: str
    type: str
    expr: str | None = None


class _SemanticModel(Struct):
    model: str | None = None
    entities: list[_Entity] = []


class Manifest(Struct):
    metadata: dict[str, Any]
    nodes: dict[str, Node]
    sources: dict[str, Node] = {}
    semantic_models: dict[str, _SemanticModel] = {}


def read_manifest(content: bytes) -> Knowledge:
    """Raises msgspec's DecodeError for anything else."""
    manifest = msgspec.json.decode(content, type=Manifest)
    dialect = manifest.metadata.get("adapter_type") or ""
    queries, datasets = [], {}
    for id_, node in (manifest.sources | manifest.nodes).items():
        reads = node.depends_on.nodes
        if node.resource_type in RELATIONS or node.resource_type == "analysis":
            code = (node.compiled_code or node.raw_code or "") if node.language == "sql" else ""
            own = [Query(sql, dialect, reads) for sql in statements_of(code)]
            names = node.stored_name, f"{node.source_name}.{node.name}"
            datasets[id_] = Dataset(names, None, own[-1] if own else None, reads)
            queries += own
        elif node.test_metadata and (
            sql := tested_reference(node.test_metadata.kwargs, node.config.get("where"))
        ):
            queries.append(Query(sql, dialect, reads, declared=True))
    queries += [Query(sql, dialect, declared=True) for sql in _entity_references(manifest)]
    return Knowledge(queries, datasets)


def tested_reference(arguments: Mapping[str, Any], where: str | None = None) -> str | None:
    """The SQL of the reference that a test with these arguments checks, as `relationships` and its variants do."""
    child, parent = (referenced(str(arguments.get(name))) for name in ("model", "to"))
    if not (child and parent and arguments.get("column_name") and arguments.get("field")):
        return None
    where = where or arguments.get("from_condition")
    return relationship(child, [arguments["column_name"]], parent, [arguments["field"]], where)


def _entity_references(manifest: Manifest) -> Iterator[str]:
    """A semantic model refers to each other one in which the same entity is unique."""
    holders: dict[str, list[tuple[str, _Entity]]] = {}
    for model in manifest.semantic_models.values():
        for entity in model.entities if (name := referenced(model.model or "")) else ():
            holders.setdefault(entity.name, []).append((name or "", entity))
    for same in holders.values():
        for (child, key), (parent, target) in product(same, same):
            if key.type != "primary" and target.type in ("primary", "unique") and key is not target:
                yield relationship(child, [key.expr or key.name], parent, [target.expr or target.name])
