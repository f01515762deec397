"""A join that search finds takes only the steps that it needs."""

from datahub_joins import JoinFinder
from tests.lakes import confirm, write


def test_keys_that_match_as_written_give_an_exact_join(tmp_path, draw):
    towns = ["".join(draw.choices("abdegiklmnorstu", k=9)).title() for _ in range(200)]
    for name, cells in {"a": towns[:150], "b": towns[20:], "c": [town.upper() for town in towns]}.items():
        write(
            tmp_path / "lake",
            name,
            {"town": cells, "year": [2000 + ord(cell.lower()[1]) % 9 for cell in cells]},
        )
    finder = JoinFinder(tmp_path / "store", semantic=False)
    finder.profile(tmp_path / "lake")
    found = {
        join.right.table: (join.matching, confirm(join)) for join in finder.search("a", ["town", "year"])
    }
    assert found == {"b": ("exact", 130), "c": ("canonical", 150)}
