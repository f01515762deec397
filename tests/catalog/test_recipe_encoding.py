import pytest

from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.recipe.urns import survey
from tests.lake.reading import read, write


def test_a_recipe_names_the_encoding_of_some_tables(tmp_path):
    for name in ("cz/a", "fr/b"):
        write(tmp_path / f"{name}.csv", b"id,place\n1,Cr\xe8me\n")
    config = LakeJoinsConfig(lake=str(tmp_path), encoding={"cz/*": "cp1250"})
    tables = [located.table for located in survey(config, config.access()).tables]
    assert [read(table).rows for table in tables] == [[("1", "Crčme")], [("1", "Crème")]]


def test_an_unknown_encoding_is_refused(tmp_path):
    with pytest.raises(ValueError, match="'polish' is not a known encoding"):
        LakeJoinsConfig(lake=str(tmp_path), encoding="polish")
