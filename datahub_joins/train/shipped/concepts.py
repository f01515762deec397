"""Labels for shared keys, which no public data has. They are model-labelled, by these rules.

Two overlapping columns identify the same thing if declared keys connect them, or if their original names say
that both hold the same kind of place, currency, language or team. Any other overlap is an accident.
"""

from collections.abc import Iterable

from scipy.cluster.hierarchy import DisjointSet

from datahub_joins.measure.measurement import KeyPair
from datahub_joins.profile.name_words import IDENTIFIER_WORDS, words_of
from datahub_joins.records.specs import Key

_CONCEPTS = {
    "country": "country nation nationality citizenship noc alpha iso demonym",
    "state": "state province prov",
    "city": "city capital town",
    "county": "county",
    "postcode": "zip zipcode postal postcode",
    "currency": "currency",
    "language": "language",
    "airport": "airport iata",
    "team": "team club",
}
_CONCEPT_OF = {word: concept for concept, words in _CONCEPTS.items() for word in words.split()}
_PLAIN = IDENTIFIER_WORDS | {"name", "english", "local", "official", "abbreviation"}
# Such columns often hold countries or states under another name, so they are left unlabelled against those.
_VAGUE = frozenset("region location place origin area territory district home birthplace residence".split())
_PLACES = frozenset({"vague", "country", "state", "city", "county"})


class Concepts:
    def __init__(self, declared: Iterable[KeyPair]) -> None:
        self._domains = DisjointSet()
        for left, right in declared:
            for a, b in zip(left.columns, right.columns, strict=True):
                self._domains.add((left.table, a))
                self._domains.add((right.table, b))
                self._domains.merge((left.table, a), (right.table, b))

    def same(self, left: Key, right: Key) -> bool | None:
        """None where the rules cannot tell."""
        a, b = (left.table, left.columns[0]), (right.table, right.columns[0])
        if a in self._domains and b in self._domains and self._domains.connected(a, b):
            return True
        first, second = _concept(*a), _concept(*b)
        if first or second:
            if first == second != "vague":
                return True
            return None if None in (first, second) or {first, second} <= _PLACES else False
        same_database = left.table.split("/")[:2] == right.table.split("/")[:2]
        return None if same_database and not IDENTIFIER_WORDS.isdisjoint(words_of(a[1])) else False


def _concept(table: str, column: str) -> str | None:
    words = words_of(column)
    if _PLAIN.issuperset(words):
        words = words_of(table.rpartition("/")[2]) + words
    named = (_CONCEPT_OF[word] for word in reversed(words) if word in _CONCEPT_OF)
    return next(named, None if _VAGUE.isdisjoint(words) else "vague")
