"""A join in words, the same in DataHub, the report, the terminal and for agents. All of it is plain text."""

from datahub_joins.records.joins import percent
from datahub_joins.wording.amounts import confidence_in_words, count_of
from datahub_joins.wording.join_words import JoinWords, in_words, pairs_of, title_of

__all__ = ["JoinWords", "confidence_in_words", "count_of", "in_words", "pairs_of", "percent", "title_of"]
