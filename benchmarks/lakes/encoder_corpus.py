"""What the shipped adapter trains on: tables of DATA, and public lists of synonyms.

The lists are from Debian's iso-codes through pycountry (LGPL 2.1), and from Princeton's WordNet 3.0 (its own
permissive licence). Countries, and all else that the encoder is scored on, are taken out.
"""

import csv
import gettext
import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random

import pycountry

from benchmarks.lakes.aliases import aliased_keys, read_rows
from datahub_joins.encoder.training.key_corpus import SampledTable, hold_back, sampled_table
from datahub_joins.encoder.training.synonyms import Pair

_LANGUAGES = ("fr", "de", "es", "it", "pt_BR", "nl", "pl", "sv", "ro", "id", "tr", "ru", "ja", "zh_CN")
# These lakes hold the places and translations that are scored.
_SCORED_LAKES = ("pokedex", "mondial", "world")
_LAKE_ROWS = 200
_LONGEST_LIST = 3000
_COMMON_NOUNS_A_TOPIC = 250


def described_tables(data: Path) -> list[SampledTable]:
    tables = []
    with gzip.open(data / "described" / "columns.jsonl.gz", "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            name, columns = record["table"], record["columns"]
            cells = [(c["name"], [row[i] for row in record["rows"]]) for i, c in enumerate(columns)]
            tables.append(sampled_table(name, cells, {(name, c["name"]): c["description"] for c in columns}))
    return tables


def _lake_tables(data: Path) -> Iterator[SampledTable]:
    for path in sorted(data.glob("*/*/lake/*.csv")):
        if path.parts[-4] in ("keys", "applications", "spider") and path.parts[-3] not in _SCORED_LAKES:
            with path.open(encoding="utf-8", errors="replace", newline="") as file:
                columns = zip(*islice(csv.reader(file), _LAKE_ROWS + 1), strict=False)
                yield sampled_table(str(path.relative_to(data)), [(c[0], c[1:]) for c in columns], {})


def _iso_lists() -> Iterator[list[Pair]]:
    """Languages, and the states and provinces of countries: their codes and their translations."""
    languages, regions = list(pycountry.languages), list(pycountry.subdivisions)
    yield [(each.name, each.inverted_name) for each in languages if hasattr(each, "inverted_name")]
    yield [(each.name, each.alpha_3) for each in languages if each.name[:2].lower() == each.alpha_3[:2]]
    codes = [(each.name, each.code.partition("-")[2]) for each in regions]
    yield [(name, code) for name, code in codes if name[0] == code[0] and code.isalpha()]
    for domain, entries in (("iso639-3", languages), ("iso3166-2", regions)):
        for language in _LANGUAGES:
            translate = gettext.translation(domain, pycountry.LOCALES_DIR, [language], fallback=True).gettext
            yield [(each.name, translate(each.name)) for each in entries]


def _wordnet_lists(folder: Path) -> Iterator[list[Pair]]:
    """For each of WordNet's topics, the aliases of proper nouns, and some synonyms among common nouns."""
    topics: dict[tuple[str, bool], list[Pair]] = defaultdict(list)
    for line in (folder / "data.noun").read_text().splitlines():
        if not line.startswith(" "):
            _, topic, _, count, *fields = line.split()
            first, *others = (word.replace("_", " ") for word in fields[: 2 * int(count, 16) : 2])
            topics[topic, first[0].isupper()] += [(first, other) for other in others]
    for (_, proper), pairs in topics.items():
        yield pairs if proper else Random(0).sample(pairs, min(len(pairs), _COMMON_NOUNS_A_TOPIC))


class _Scored:
    """The texts of the encoder's tests. A country's name counts within a longer text too."""

    def __init__(self, data: Path) -> None:
        def cells(tasks: str) -> set[str]:
            files = [path for side in ("left", "right") for path in data.glob(f"fuzzy/{tasks}/{side}.csv")]
            return {_plain(cell) for path in files for row in read_rows(path) for cell in row.values()}

        keys = [key for rows in aliased_keys(data).values() for row in rows for key in row.values()]
        countries = cells("countries/*")
        # Two letters are a state's code as often as a country's, and three are often a word.
        self._texts = countries | cells("autofj/*") | {_plain(c) for key in keys for c in key if len(c) > 2}
        self._countries = {name for name in countries if len(name) > 3}

    def __contains__(self, text: str) -> bool:
        words = _plain(text).split()
        runs = (" ".join(words[at : at + size]) for at in range(len(words)) for size in range(1, 5))
        return " ".join(words) in self._texts or not self._countries.isdisjoint(runs)


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _without(scored: _Scored, tables: Iterable[SampledTable]) -> Iterator[SampledTable]:
    for table in tables:
        columns = []
        for column in table.columns:
            hidden = {name for name in column.names if name in scored}
            # What is left of a column of countries is countries in spellings that no list has.
            if 2 * len(hidden) <= len(column.names):
                columns.append(replace(column, cells=tuple("" if c in hidden else c for c in column.cells)))
        if columns:
            yield replace(table, columns=tuple(columns))


def training_corpus(data: Path, wordnet: Path) -> tuple[list[SampledTable], list[list[Pair]]]:
    """The tables, less the `described` ones that are held back, and the lists of synonyms."""
    scored, lists = _Scored(data), []
    for listed in (*_iso_lists(), *_wordnet_lists(wordnet)):
        pairs = dict.fromkeys((a.lower(), b.lower()) for a, b in listed if _plain(a) != _plain(b))
        kept = [(a, b) for a, b in pairs if a not in scored and b not in scored]
        lists.append(Random(0).sample(kept, min(len(kept), _LONGEST_LIST)))
    described, _ = hold_back(described_tables(data))
    lakes = [table for table in _lake_tables(data) if any(column.names for column in table.columns)]
    return list(_without(scored, [*described, *lakes])), [pairs for pairs in lists if pairs]
