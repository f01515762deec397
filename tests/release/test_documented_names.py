"""The names that the manual of 0.1.0 gives to programs and recipes."""

import importlib
import inspect

import pytest

from datahub_joins import JoinFinder

IMPORTS = [
    "datahub_joins.Join",
    "datahub_joins.JoinFinder",
    "datahub_joins.JoinsError",
    "datahub_joins.Key",
    "datahub_joins.lake.Access",
    "datahub_joins.lake.find_tables",
    "datahub_joins.catalog.embedded.EmbeddedCatalog",
    "datahub_joins.catalog.source.LakeJoinsSource",
    "datahub_joins.catalog.transformer.PolyJoinEmbeddings",
]
PARAMETERS = {
    "__init__": "store semantic endpoints backbone models storage_options max_table_bytes max_run_bytes scheduler "
    "progress warn",
    "profile": "lake",
    "plan": "lake",
    "scan": "lake min_confidence crosswalks",
    "joins": "table",
    "search": "table on k method measure",
    "search_many": "queries k method measure failures",
    "explain": "left right",
    "match": "left right left_on right_on min_score",
    "path": "start end",
    "report": "output",
    "export": "format tables min_confidence",
    "accept": "join",
    "reject": "join",
    "add": "left right left_on right_on",
}


@pytest.mark.parametrize("name", IMPORTS)
def test_it_can_be_imported(name):
    module, _, member = name.rpartition(".")
    assert getattr(importlib.import_module(module), member).__name__ == member


@pytest.mark.parametrize("method", PARAMETERS)
def test_the_finder_takes_the_same_arguments_in_the_same_order(method):
    released = PARAMETERS[method].split()
    assert [
        name for name in inspect.signature(getattr(JoinFinder, method)).parameters if name in released
    ] == released
