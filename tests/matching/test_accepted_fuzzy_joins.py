from datahub_joins.api import JoinFinder
from datahub_joins.pipeline.changes import finish_scan
from datahub_joins.pipeline.finding import find_joins
from datahub_joins.store import Store
from datahub_joins.workspace import Workspace
from tests.matching.lakes import profiled, write_panels


def test_a_file_carries_a_fuzzy_joins_level_to_a_new_store(tmp_path, tiny_encoder):
    lake, file = tmp_path / "lake", tmp_path / "decisions.yml"

    def scanned(name):
        with Store(tmp_path / name) as store:
            workspace, profiles = Workspace(store), profiled(store, lake)
            finish_scan(workspace, profiles, (), find_joins(workspace, profiles, encoder=tiny_encoder))
        return JoinFinder(tmp_path / name)

    write_panels(lake)
    first = scanned("first")
    (join,) = (join for join in first.joins() if join.matching == "fuzzy")
    first.accept(join)
    file.write_text(scanned("first").export_decisions())
    second = scanned("second")
    assert [second.import_decisions(file) for _ in range(2)] == [1, 0]
    (check,) = second.check()
    assert check.status == "holds" and check.now.left_guessed == check.accepted.left_guessed > 0

    health = lake / "health.csv"
    health.write_text(health.read_text("utf-8").replace("\n200", "\n190"), "utf-8")
    assert [check.flaws for check in second.check()] == [("orphans",)]
