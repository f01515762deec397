"""The databases that the shipped models learn from, each profiled once."""

import csv
import functools
import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.lake import find_tables
from datahub_joins.measure.measurement import KeyPair
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.pipeline.profiling import profile_lake
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.records.tables import Listing
from datahub_joins.store import Store
from datahub_joins.train.labels import read_labels, write_labels
from datahub_joins.train.scoring import Truth
from datahub_joins.train.shipped.generated import write_generated_lake
from datahub_joins.workspace import Workspace

FOLDS = 5
REAL = ("keys", "applications", "more")
"""The folders of real schemas, which the folds are scored on. `more` is optional."""
_LABELLED = (*REAL, "spider")
_FEW_KEYS = 10
_GENERATED = 110
_GENERATED_APPLICATIONS = 55
_TABLES_A_PUBLISHER = 25


@dataclass(frozen=True)
class Database:
    source: str
    """One of REAL, `spider`, `generated`, or `unrelated` for a publisher's independent tables."""
    name: str
    fold: int
    profiles: list[TableProfile]
    labels: list[KeyPair]

    @functools.cached_property
    def _children(self) -> set[tuple[str, frozenset[str]]]:
        return {(left.table, frozenset(left.columns)) for left, _ in self.labels}

    def declares(self, child: Key) -> bool:
        return (child.table, frozenset(child.columns)) in self._children

    @functools.cached_property
    def declares_few(self) -> bool:
        """Whether its authors left most keys undeclared, to judge by the ids that are named after a table."""
        if self.source not in REAL:
            return False
        lake = LakeIndex(self.profiles)
        ids = lake.names.names_a_table & lake.names.identifier & lake.key_like & ~lake.parents & ~lake.derived
        members = {(table, name) for table, names in self._children for name in names}
        declared = [
            (lake.key([at]).table, lake.columns[at].name) in members for at in np.flatnonzero(ids).tolist()
        ]
        return len(declared) > 2 * sum(declared) + _FEW_KEYS


@dataclass(frozen=True)
class Corpus:
    """Tables are named `source/database/table`."""

    databases: list[Database]
    truth: Truth
    measurer: CachedMeasurer


def trains_on_publisher(name: str) -> bool:
    """Half of the publishers in `described` are left out, so that their full files can check for noise."""
    return zlib.crc32(name.encode()) % 2 == 0


def load_corpus(data: Path, work: Path) -> Corpus:
    """`work` keeps generated files, profiles and measurements for the next run."""
    folders = [
        *((source, path.parent) for source in _LABELLED for path in sorted(data.glob(f"{source}/*/lake"))),
        *(("generated", folder) for folder in _generated(work / "generated")),
        *(
            ("unrelated", folder)
            for folder in _described(data / "described/columns.jsonl.gz", work / "described")
        ),
        ("unrelated", data / "base"),
    ]
    tables = [
        replace(table, name=f"{source}/{folder.name}/{table.name}")
        for source, folder in folders
        for table in find_tables(str(next(path for path in folder.iterdir() if path.is_dir()))).tables
    ]
    workspace = Workspace(Store(work / "store"))
    profile_lake(workspace, Listing(tuple(tables)))
    profiles = workspace.store.profiles()
    by_database = defaultdict(list)
    for profile in profiles:
        by_database[tuple(profile.name.split("/")[:2])].append(profile)
    columns = {(profile.name, column.name) for profile in profiles for column in profile.columns}

    def labels(source: str, file: Path) -> list[KeyPair]:
        prefix = f"{source}/{file.parent.name}/"
        pairs = read_labels(file) if file.exists() else []
        named = [(Key(prefix + a.table, a.columns), Key(prefix + b.table, b.columns)) for a, b in pairs]
        return [pair for pair in named if all((k.table, name) in columns for k in pair for name in k.columns)]

    folds = _folds([(source, folder.name) for source, folder in folders])
    databases = [
        Database(
            source, folder.name, fold, by_database[source, folder.name], labels(source, folder / "truth.csv")
        )
        for (source, folder), fold in zip(folders, folds, strict=True)
    ]
    measurer = CachedMeasurer(workspace, profiles)
    dropped = [
        pair
        for source, folder in folders
        for name in ("dropped.csv", "undeclared.csv")
        for pair in labels(source, folder / name)
    ]
    return Corpus(
        databases, Truth(measurer([pair for db in databases for pair in db.labels]), dropped), measurer
    )


def _folds(names: Sequence[tuple[str, str]]) -> list[int]:
    """Databases of one maker, whose names begin alike, stay in one fold."""
    makers: dict[tuple[str, str], int] = {}
    return [makers.setdefault((source, name.split("_")[0]), len(makers)) % FOLDS for source, name in names]


def _generated(root: Path) -> Iterator[Path]:
    for seed in range(_GENERATED):
        folder = root / str(seed)
        if not (folder / "truth.csv").exists():
            labels = write_generated_lake(folder / "lake", seed, application=seed < _GENERATED_APPLICATIONS)
            write_labels(folder / "truth.csv", labels)
        yield folder


def _described(source: Path, root: Path) -> list[Path]:
    if not root.exists():
        with gzip.open(source, "rt", encoding="utf-8") as lines:
            for table in map(json.loads, lines):
                *_, publisher, name = table["table"].split("/")
                folder = root / publisher / "lake"
                if trains_on_publisher(publisher) and len(list(folder.glob("*"))) < _TABLES_A_PUBLISHER:
                    folder.mkdir(parents=True, exist_ok=True)
                    with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                        csv.writer(file).writerows(
                            [[column["name"] for column in table["columns"]], *table["rows"]]
                        )
    return sorted(root.iterdir())
