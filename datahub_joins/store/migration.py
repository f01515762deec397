"""Bring a store of format 1 to format 2. Profiles, samples, joins, decisions and the secret all stay."""

import shutil
import sqlite3
from pathlib import Path
from typing import Any

import msgspec

from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import STEPS, Key, Step, spec_of

_OLD_CACHES = ("measurements", "ranking", "vectors", "cell-vectors", "fuzzy", "catalog")


def migrate_from_1(db: sqlite3.Connection, folder: Path) -> None:
    profiles = {}
    for name, blob in db.execute("SELECT name, profile FROM profiles").fetchall():
        profile = msgspec.msgpack.decode(blob)
        for column in profile["columns"]:
            column["words"] = facts = column.pop("local")
            column["spelling"]["steps"] = _steps(column["spelling"])
            if facts and facts["low"] is not None:
                column["range"] = facts
        profiles[name] = msgspec.convert(profile, TableProfile)
        db.execute(
            "UPDATE profiles SET profile = ? WHERE name = ?", (msgspec.msgpack.encode(profiles[name]), name)
        )
    for id_, blob in db.execute("SELECT id, record FROM joins").fetchall():
        join = msgspec.msgpack.decode(blob)
        left, right = (msgspec.convert(join[side], Key) for side in ("left", "right"))
        # A recipe's store may hold joins of tables that it knew from the catalog alone.
        ours, theirs = (
            profiles[key.table].canonical_steps(key.columns) if key.table in profiles else ()
            for key in (left, right)
        )
        steps = None if join["matching"] == "exact" else (ours, theirs)
        join["spec"] = spec_of((left, right), steps, join["crosswalk"])
        db.execute("UPDATE joins SET record = ? WHERE id = ?", (msgspec.msgpack.encode(join), id_))
    db.executemany("DELETE FROM shelves WHERE shelf = ?", [(shelf,) for shelf in _OLD_CACHES])
    shutil.rmtree(folder / "counts", ignore_errors=True)
    for index in (*folder.glob("cell-index-*.arrow"), *folder.glob("finder-*.arrow")):
        index.unlink(missing_ok=True)


def _steps(spelling: dict[str, Any]) -> list[Step]:
    """Format 1 had a flag for each group of steps."""
    style = spelling["style"]
    groups = {
        "accents": ["compose", "plain-spaces"],
        "null_words": ["trim", "null-words-but-na" if style == "codes" else "null-words"],
        "folded": ["plain-spaces", "trim", "lower"],
        "numbers": [style, "exponent", "trailing-zeros"],
        "dates": [f"{style}-date" if f"{style}-date" in STEPS else "year-first-date"],
    }
    return [step for step in STEPS if any(spelling[flag] and step in groups[flag] for flag in groups)]
