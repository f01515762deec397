"""Which of a dbt project's models, seeds and sources are the lake's tables, and which references it tests."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import yaml

from datahub_joins.errors import JoinsError
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, Key, join_id
from datahub_joins.usage.manifests import Manifest, Node
from datahub_joins.usage.scripts import referenced
from datahub_joins.usage.table_names import TableNames, parts_of

_KINDS = ("source", "seed", "snapshot", "model")
"""Where several have a table's name, the earliest of these is the table, and the others are made from it."""
_OUR_TEST = re.compile(r"\w+_to_\w+_([0-9a-f]{12})(?:_pg)?")
_ID_LENGTH = 12


class Resource(NamedTuple):
    kind: str
    name: str
    reference: str
    """The call of `ref` or `source` that gives it."""
    described_in: str
    """The YAML file that has its one entry. Empty if an export may add the entry."""


class Project(NamedTuple):
    resources: Mapping[str, Resource]
    """By the name of the table."""
    tested: frozenset[str]
    """The starts of the ids of the joins that it tests."""

    def tests(self, spec: JoinSpec) -> bool:
        return spec.id[:_ID_LENGTH] in self.tested


def read_project(path: Path, tables: Mapping[str, TableProfile]) -> Project:
    """An earlier export in the project does not count, since the new one replaces it."""
    manifest = _manifest(path.expanduser())
    nodes = manifest.sources | manifest.nodes
    exports = _earlier_exports(nodes.values())
    nodes = {id_: node for id_, node in nodes.items() if node.original_file_path not in exports}
    placed = _placed(nodes, tables)
    project = manifest.metadata.get("project_name")
    resources = {table: _resource(nodes[id_], project, exports) for id_, table in placed.items()}
    return Project(resources, frozenset(_tested(nodes, placed, tables)))


def _manifest(path: Path) -> Manifest:
    try:
        if path.is_dir():
            settings = yaml.safe_load((path / "dbt_project.yml").read_bytes())
            path = path / str(settings.get("target-path", "target")) / "manifest.json"
        return msgspec.json.decode(path.read_bytes(), type=Manifest)
    except OSError as error:
        raise JoinsError(
            f"{error.filename} cannot be read: {error.strerror}. Give a dbt project's folder after running "
            "`dbt parse` there, or its manifest.json."
        ) from None
    except (yaml.YAMLError, AttributeError):
        raise JoinsError(f"The dbt_project.yml in {path} is not valid.") from None
    except msgspec.DecodeError:
        raise JoinsError(f"{path} is not a dbt manifest. `dbt parse` writes one in `target`.") from None


def _yaml_file(node: Node) -> str:
    if node.resource_type in ("source", "test") or node.original_file_path.endswith((".yml", ".yaml")):
        return node.original_file_path
    return (node.patch_path or "").rpartition("://")[2]


def _earlier_exports(nodes: Collection[Node]) -> set[str]:
    """The files that hold our tests, and nothing that people wrote."""
    ours = {node.original_file_path for node in nodes if _OUR_TEST.fullmatch(node.name)}
    for node in nodes:
        is_other_test = node.resource_type == "test" and not _OUR_TEST.fullmatch(node.name)
        is_own_source = node.resource_type == "source" and not re.fullmatch(r"lake(_\w+)?", node.source_name)
        if (
            is_other_test
            or is_own_source
            or node.version
            or (_is_stored(node) and (node.description or node.columns))
        ):
            ours.discard(_yaml_file(node))
    return ours


def _is_stored(node: Node) -> bool:
    return node.resource_type in _KINDS and node.config.get("materialized") != "ephemeral"


def _placed(nodes: Mapping[str, Node], tables: Mapping[str, TableProfile]) -> dict[str, str]:
    """The table of each node that is one. Of several nodes, it is the one whose name shares the longest ending."""
    names = TableNames((name, name) for name in tables)
    claims = defaultdict(list)
    for id_, node in nodes.items():
        if _is_stored(node):
            written = node.stored_name, f"{node.source_name}.{node.name}"
            table, shared = max((names.find(parts_of(name)) for name in written), key=lambda found: found[1])
            if table:
                claims[table].append((-shared, _KINDS.index(node.resource_type), id_))
    placed = {}
    for table, claimed in claims.items():
        best, *others = sorted(claimed)
        if not others or others[0][:2] != best[:2]:
            placed[best[2]] = table
    return placed


def _resource(node: Node, project: str | None, exports: Collection[str]) -> Resource:
    is_foreign = bool(project) and node.package_name != project
    if node.resource_type == "source":
        reference = f"source({node.source_name!r}, {node.name!r})"
    else:
        package = f"{node.package_name!r}, " * is_foreign
        version = f", v={node.version!r}" * (node.version is not None)
        reference = f"ref({package}{node.name!r}{version})"
    file = "" if _yaml_file(node) in exports else _yaml_file(node)
    described_in = f"the package {node.package_name}" if is_foreign else file
    return Resource(node.resource_type, node.name, reference, described_in)


def _tested(
    nodes: Mapping[str, Node], placed: Mapping[str, str], tables: Mapping[str, TableProfile]
) -> Iterator[str]:
    named = {f"{nodes[id_].source_name}.{nodes[id_].name}": table for id_, table in placed.items()}

    def key(jinja: object, column: object) -> Key | None:
        if not (table := named.get(referenced(str(jinja)) or "")):
            return None
        columns = (c.name for c in tables[table].columns if c.name.lower() == str(column).strip('"').lower())
        return Key(table, tuple(columns))

    for node in nodes.values():
        if ours := _OUR_TEST.fullmatch(node.name):
            yield ours[1]
        elif node.test_metadata and node.test_metadata.name == "relationships":
            given = node.test_metadata.kwargs
            child = key(given.get("model"), given.get("column_name"))
            parent = key(given.get("to"), given.get("field"))
            if child and parent and len(child.columns) == len(parent.columns) == 1:
                yield join_id(child, parent)[:_ID_LENGTH]
