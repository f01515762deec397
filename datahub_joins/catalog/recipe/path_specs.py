"""The tables that a recipe's path specs name, grouped as DataHub's own sources group them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import PurePosixPath

from datahub.ingestion.source.data_lake_common.path_spec import SUPPORTED_COMPRESSIONS, PathSpec
from msgspec.structs import replace

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake import Access, table_at
from datahub_joins.lake.grouping import Grouper
from datahub_joins.lake.path_patterns import above_partitions, without_partition_values
from datahub_joins.records.tables import DataFile, Skipped, Table
from datahub_joins.storage.access import absolute, is_remote
from datahub_joins.storage.files import files_if_any
from datahub_joins.storage.latency import overlapped

Groups = dict[str, tuple[PathSpec, list[DataFile]]]
NAMED_BY_PARTITION = (
    "its dataset name would show a partition's value; ingest it with DataHub's own source first, "
    "or name the partition folder in the recipe"
)


def root_of(spec: PathSpec) -> str:
    """The folder or file that a spec names before its first wildcard."""
    fixed = re.split(r"[*{]", spec.include)[0]
    root = fixed if fixed == spec.include else os.path.dirname(fixed)
    if root.endswith(":"):
        raise JoinsError(
            f"The path spec {spec.include} has a wildcard in its bucket. Give each bucket a spec."
        )
    return absolute(root)


def tables_by_path(
    path_specs: list[PathSpec], access: Access, catalogued: Callable[[Iterable[str]], set[str]]
) -> tuple[dict[str, Table], list[Skipped]]:
    """Each table under the path from which DataHub's own sources make its dataset name.

    A path that holds a partition's value is used only if `catalogued` says that the catalog already shows it.
    """
    specs = [spec for spec in path_specs if not spec.emit_folders_only]
    listings = {root: files_if_any(root, access) for root in dict.fromkeys(map(root_of, specs))}
    groups: Groups = {}
    for spec in specs:
        matched = _group(spec, listings[root_of(spec)])
        groups = {path: (spec, files) for path, files in matched.items()} | groups
    groups, refused = _lifted_above_partitions(groups, access, catalogued)
    # A `{table}` in the file's name leaves a path that is neither the file nor a folder.
    uris = {
        path: absolute(path) if files[0].uri.startswith(f"{absolute(path)}/") else files[0].uri
        for path, (_, files) in groups.items()
    }
    root = _shared_folder([_folder(spec) for spec in specs])
    names = _names(uris, groups, root)
    under = _files_by_folder({file for files in listings.values() for file in files}, set(uris.values()))

    def opened(path: str) -> Table | Skipped:
        spec, files = groups[path]
        try:
            table = _table(spec, uris[path], files, under.get(uris[path], files), access)
        except JoinsError as error:
            return Skipped(names[path], str(error))
        return replace(table, name=names[path])

    paths = sorted(groups)
    found = overlapped(opened, paths, remote=any(map(is_remote, listings)))
    tables = {path: each for path, each in zip(paths, found, strict=True) if isinstance(each, Table)}
    skipped = [Skipped(_relative(uri.rstrip("/"), root), NAMED_BY_PARTITION) for uri in sorted(refused)]
    return tables, skipped + [each for each in found if isinstance(each, Skipped)]


def _lifted_above_partitions(
    groups: Groups, access: Access, catalogued: Callable[[Iterable[str]], set[str]]
) -> tuple[Groups, set[str]]:
    """Make one table, at the folder above, of the paths that would publish a partition's value.

    Also gives the places where that would merge different tables, without the values.
    """
    # The folders that the recipe spells out are names that its author chose.
    below = {path: f"{absolute(path)}/"[len(_folder(spec)) :] for path, (spec, _) in groups.items()}
    revealing = {path for path in groups if above_partitions(below[path]) is not None}
    revealing -= catalogued(revealing)
    lifted: Groups = {}
    refused = set()
    for path in sorted(revealing):
        spec, files = groups[path]
        inside = below[path][len(above_partitions(below[path]) or "") :]
        if "{table}" in spec.include and "=" not in inside.split("/")[-2]:
            refused.add(_folder(spec) + without_partition_values(below[path]))
        else:
            lifted.setdefault(f"{path}/"[: -len(inside)].rstrip("/") or ".", (spec, []))[1].extend(files)
    kept = {path: group for path, group in groups.items() if path not in revealing}
    for path, (spec, files) in lifted.items():
        by_path = {file.uri[len(absolute(path)) + 1 :]: file for file in files}
        if path not in kept and any(group.title for group in Grouper(by_path, access).groups()):
            refused.add(absolute(path))
        else:
            kept.setdefault(path, (spec, files))
    return kept, refused


def _table(spec: PathSpec, uri: str, allowed: list[DataFile], under: list[DataFile], access: Access) -> Table:
    """`under` also holds what the spec leaves out, such as the log that makes a folder a Delta table."""
    if uri == allowed[0].uri and len(allowed) > 1:
        raise UnreadableTable("several files match its {table}, and they are not in a folder of their own")
    named = PurePosixPath(allowed[0].uri).suffixes
    format_ = spec.resolve_format_extension(allowed[0].uri)
    assumed = None if format_ in map(str.lower, named) else format_.lstrip(".")
    keep = {file.uri for file in allowed}.__contains__
    return table_at(uri, access, format=assumed, keep_file=keep, files=under)


def _folder(spec: PathSpec) -> str:
    root = root_of(spec)
    return os.path.dirname(root) if root == absolute(spec.include) else root


def _group(spec: PathSpec, files: list[DataFile]) -> dict[str, list[DataFile]]:
    """The files that a spec allows, by table path. The stock source keeps a relative path relative."""
    relative = "://" not in spec.include and not os.path.isabs(spec.include)
    groups = defaultdict(list)
    for file in files:
        path = os.path.relpath(file.uri) if relative else file.uri
        if spec.allowed(path):
            groups[spec.extract_table_name_and_path(path)[1]].append(file)
    return groups


def _files_by_folder(files: set[DataFile], folders: set[str]) -> dict[str, list[DataFile]]:
    under = defaultdict(list)
    for file in sorted(files, key=lambda file: file.uri):
        folder = file.uri
        while folder := folder.rpartition("/")[0]:
            if folder in folders:
                under[folder].append(file)
    return under


def _relative(uri: str, root: str) -> str:
    """A table at the root itself takes the root's name."""
    return uri.rpartition("/")[2] if f"{uri}/" == root else uri.removeprefix(root)


def _shared_folder(folders: list[str]) -> str:
    shared = takewhile(
        lambda steps: len(set(steps)) == 1, zip(*(f.split("/") for f in folders), strict=False)
    )
    return "".join(f"{steps[0]}/" for steps in shared)


def _names(uris: dict[str, str], groups: Groups, root: str) -> dict[str, str]:
    """As the commands name tables: the path from the root, without the extension unless two would collide."""
    whole = {path: _relative(uri, root) for path, uri in uris.items()}
    extension = re.compile(
        rf"(\.(csv|tsv|jsonl?|parquet|avro))?(\.({'|'.join(SUPPORTED_COMPRESSIONS)}))?$", re.I
    )
    short = {
        path: extension.sub("", name) if uris[path] == groups[path][1][0].uri else name
        for path, name in whole.items()
    }
    counts = Counter(short.values())
    return {path: name if counts[name] == 1 else whole[path] for path, name in short.items()}
