"""How SQL that others read finds a table: at its own location, with no partition's name and no local copy."""

from datahub_joins.records.profiles import TableProfile
from datahub_joins.sql.file_literals import file_literal
from datahub_joins.sql.quoting import quote_text
from datahub_joins.sql.statements import USE_A_COPY, QueryTable

_LOG_SCANS = {"delta": "delta_scan", "iceberg": "iceberg_scan"}
_TEXT_FORMATS = ("csv", "tsv", "excel", "json", "jsonl")
_GUESS = "/* may fail or differ"
"""Marks the relations that release 0.1.0 published for the tables that it read through a copy."""


def public_relation(profile: TableProfile) -> str:
    """What follows FROM in DuckDB, or "" if nothing public gives the table's rows."""
    table = profile.table
    if profile.relation_is_public:
        return "" if _GUESS in profile.relation else profile.relation
    if table.format in _LOG_SCANS:
        return f"{_LOG_SCANS[table.format]}({quote_text(table.uri)})"
    if profile.repair:
        return profile.repair.relation
    lists_its_files = f"[{file_literal(table.uri)[:-1]}/" in profile.relation
    return "" if lists_its_files else profile.relation


def public_table(profile: TableProfile) -> QueryTable:
    """For DuckDB."""
    relation, repair = public_relation(profile), profile.repair
    if profile.table.format in _LOG_SCANS:
        return QueryTable(profile, relation, nested=True, retyped=_partitions(profile))
    if relation:
        return QueryTable(profile, relation, repair=repair)
    if _GUESS in profile.relation:
        return QueryTable(
            profile, obstacle=f"The record of {profile.table.uri} is old. Run its recipe again."
        )
    cause = repair.cause if repair else "no pattern matches just its files, and their names may be values"
    return QueryTable(
        profile, obstacle=f"{profile.table.uri} cannot be read as it is, because {cause}. {USE_A_COPY}"
    )


def engine_table(profile: TableProfile, name: tuple[str, ...], *, assumed: bool = False) -> QueryTable:
    """A table that an engine knows by this name. It may have typed what we read as text."""
    retyped = _partitions(profile)
    if profile.table.format in _TEXT_FORMATS:
        retyped = tuple(column.name for column in profile.columns)
    return QueryTable(profile, name=name, assumed=assumed, nested=True, retyped=retyped)


def _partitions(profile: TableProfile) -> tuple[str, ...]:
    return tuple(c.name for c in profile.columns if c.column.partition and c.column.type == "VARCHAR")
