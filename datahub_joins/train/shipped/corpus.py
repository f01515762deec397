"""The databases that the shipped models learn from, each profiled once."""

import csv
import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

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
_GENERATED = 90
_TABLES_A_PUBLISHER = 25


@dataclass(frozen=True)
class Database:
    source: str
    """`keys`, `spider`, `generated`, or `unrelated` for a publisher's independent tables."""
    name: str
    fold: int
    profiles: list[TableProfile]
    labels: list[KeyPair]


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
        *(("keys", path.parent) for path in sorted(data.glob("keys/*/lake"))),
        *(("spider", path.parent) for path in sorted(data.glob("spider/*/lake"))),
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
    profiles = profile_lake(workspace, Listing(tuple(tables))).profiles()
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
    dropped = [pair for source, folder in folders for pair in labels(source, folder / "dropped.csv")]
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
            write_labels(folder / "truth.csv", write_generated_lake(folder / "lake", seed))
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
