"""Which columns could be keys at all."""

import numpy as np

from datahub_joins.profile.name_words import names_identifier, names_measure, names_row_number
from datahub_joins.profile.statistics import STATISTICS
from datahub_joins.records.profiles import ColumnProfile

_LONGEST_KEY = 100
_FLAG_WORDS = frozenset(["true", "false", "t", "f", "yes", "no", "y", "n"])
_AVERAGE_LENGTH = STATISTICS.index("average_length")


def is_row_number(column: ColumnProfile) -> bool:
    return column.kind == "integer" and column.uniqueness > 0.99 and names_row_number(column.column.path[-1])


def could_be_key(column: ColumnProfile) -> bool:
    """False for empty columns, measures, flags, row numbers and free text."""
    if column.kind == "decimal":
        return names_identifier(column.name)
    if column.kind == "integer":
        return not (names_measure(column.name) or is_row_number(column))
    if column.kind == "empty" or (column.local and _FLAG_WORDS.issuperset(column.local.frequent)):
        return False
    return bool(np.frombuffer(column.stats, np.float32)[_AVERAGE_LENGTH] <= _LONGEST_KEY)
