"""FREYJA's column profile (the paper's Table II), from a summary of value counts."""

import numpy as np
import pyarrow.compute as pc

from datahub_joins.profile.summary import Figures, Histograms, Summary
from datahub_joins.records.profiles import Kind

# A value has the first type that it fits.
_DATA_TYPES = {
    "numeric": r"^-?\d*\.?\d+$",
    "datetime": r"^(\d{4}-\d\d-\d\d|\d\d?:\d\d)",
    "alphabetic": r"^[\pL ]+$",
    "alphanumeric": r"^[\pL\d ]+$",
    "non_alphanumeric": "",
}
_SPECIFIC_TYPES = {
    "email": r"^[^@ ]+@[^@ ]+\.\w+$",
    "url": r"^(https?://|www\.)",
    "ip": r"^\d{1,3}(\.\d{1,3}){3}$",
    "phone": r"^(\+\d{1,3} ?)?\(?\d{2,4}\)?[-. ]\d{3,4}[-. ]\d{3,4}$",
    "username": r"^[a-z][a-z0-9_.-]{2,15}$",
    "phrases": r"\S \S+ \S",
}
# `c17` and `inv-0042` are counters in disguise, and overlap with other counters as integers do.
_SERIAL = {"serial": r"^[a-z]{1,8}[-_ ]?\d{1,6}([-_.]\d{1,4})?$"}
_FROM_SUMMARY = (
    *("cardinality", "longest", "shortest", "average_length"),
    *("words", "average_words", "min_words", "max_words", "sd_words"),
)
OCTILES = tuple(f"octile_{i}" for i in range(1, 8))
STATISTICS = (
    *_FROM_SUMMARY,
    *("uniqueness", "incompleteness", "entropy", "constancy"),
    *("average_frequency", "min_frequency", "max_frequency", "sd_frequency"),
    *("min_share", "max_share", "sd_share"),
    *OCTILES,
    *_DATA_TYPES,
    *_SPECIFIC_TYPES,
    "data_type",
    "specific_type",
    # Beyond the paper, for the ranker.
    "padded",
    "serial",
    "ascending",
)


def statistics_of(summary: Summary, rows: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """A row of STATISTICS for each summarised column, given its table's row count and how sorted it is."""
    figures = summary.figures
    found = {name: figures[name] for name in _FROM_SUMMARY}
    distinct, filled = np.maximum(found["cardinality"], 1), figures["filled"]
    found |= _frequencies(summary.histograms, distinct, np.maximum(filled, 1))
    found |= _type_shares(summary, _DATA_TYPES, "data_type") | _type_shares(
        summary, _SPECIFIC_TYPES, "specific_type"
    )
    found["serial"] = _type_shares(summary, _SERIAL, "")["serial"]
    found |= {
        "uniqueness": found["cardinality"] / np.maximum(filled, 1),
        "incompleteness": 1 - filled / np.maximum(rows, 1),
        "constancy": found["max_frequency"] / np.maximum(rows, 1),
        "padded": figures["padded"] / distinct,
        "ascending": ascending,
    }
    return np.nan_to_num(np.column_stack([found[name] for name in STATISTICS])).astype(np.float32)


def kinds_of(figures: Figures) -> list[Kind]:
    """A stray `unknown` does not make a column of numbers text."""
    distinct, numbers, integers, dates = (
        figures[name] for name in ("cardinality", "numbers", "integers", "dates")
    )
    numeric = (numbers >= 0.9 * distinct) | ((numbers == distinct - 1) & (numbers >= 3))
    tests = [distinct == 0, numeric & (integers >= 0.98 * numbers), numeric, dates >= 0.9 * distinct]
    return np.select(tests, ["empty", "integer", "decimal", "date"], "text").tolist()


def _frequencies(histograms: Histograms, distinct: np.ndarray, filled: np.ndarray) -> Figures:
    owner, frequency, values = histograms
    offsets = np.searchsorted(owner, np.arange(len(distinct) + 1))
    share = frequency / filled[owner]
    average = filled / distinct
    deviation = np.sqrt(
        np.bincount(owner, values * (frequency - average[owner]) ** 2, len(distinct)) / distinct
    )
    passed = np.concatenate([[0], np.cumsum(values)])
    ordered = np.append(frequency, 0)

    def quantile(level: float) -> np.ndarray:
        rank = passed[offsets[:-1]] + np.maximum(np.ceil(level * distinct), 1)
        return np.where(np.diff(offsets) > 0, ordered[np.searchsorted(passed, rank) - 1], 0)

    least, most = quantile(0), quantile(1)
    return {
        "entropy": -np.bincount(owner, values * share * np.log2(share), len(distinct)),
        "average_frequency": average,
        "min_frequency": least,
        "max_frequency": most,
        "sd_frequency": deviation,
        "min_share": least / filled,
        "max_share": most / filled,
        "sd_share": deviation / filled,
        **{name: quantile(i / 8) / filled for i, name in enumerate(OCTILES, 1)},
    }


def _type_shares(summary: Summary, types: dict[str, str], commonest: str) -> Figures:
    """The share of each type, and the number of the commonest one, counted from 1 (0 where none fits)."""
    size = len(summary.words)
    total = np.maximum(np.bincount(summary.typed_columns, minlength=size), 1)
    values, rows = summary.typed_values, summary.typed_columns
    shares = {}
    for name, pattern in types.items():
        fits = pc.match_substring_regex(values, pattern).to_numpy(zero_copy_only=False)
        shares[name] = np.bincount(rows[fits], minlength=size) / total
        values, rows = values.filter(~fits), rows[~fits]
    return shares | {commonest: np.argmax([np.zeros(size), *shares.values()], axis=0)}
