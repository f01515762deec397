"""`check` on a database, with the SQL that it gives run there."""

from datahub_joins import JoinFinder
from tests.databases import shop


def test_orphans_and_repeats_are_found_and_listed_in_the_database(database, finder):
    (join,) = (join for join in finder.scan(shop.load(database)) if join.right.table.endswith("products"))
    finder.accept(join)
    assert [check.status for check in finder.check()] == ["holds"]
    database.run("UPDATE products SET product_id = 7002 WHERE product_id = 7001")
    (check,) = JoinFinder(finder.store, databases=[database.url]).check()
    orphans, repeats = (database.rows(sql.rstrip(";")) for sql in check.sql.split("\n\n"))
    assert check.flaws == ("orphans", "repeats") and len(orphans) == check.now.orphans > 0
    assert [list(map(str, row)) for row in repeats] == [["7002", "2"]]
    database.run("DROP TABLE products")
    assert finder.check()[0].flaws == ("gone",)
