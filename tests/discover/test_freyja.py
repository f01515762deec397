"""The paper's worked examples, and the shape that it gives the continuous quality."""

from statistics import NormalDist

import pytest

from datahub_joins.discover.index.freyja import (
    cardinality_proportion,
    continuous_quality,
    multiset_jaccard,
)
from datahub_joins.lake import table_at
from datahub_joins.lake.file_source import FileSource
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.profile.profiler import profile_table
from datahub_joins.records.specs import Key
from datahub_joins.store import Store
from datahub_joins.workspace import Workspace
from tests.lakes import write


def test_example_one_has_equal_jaccards():
    assert multiset_jaccard(500, 1000, 1000) == multiset_jaccard(500, 500, 1500) == 0.25


def test_example_two_tells_them_apart():
    assert cardinality_proportion(1000, 1000) == 1
    assert cardinality_proportion(500, 1500) == pytest.approx(0.33, abs=0.005)


def test_the_continuous_quality_is_a_product_of_truncated_normals():
    def truncated(x, mean, deviation):
        cdf = NormalDist(mean, deviation).cdf
        return (cdf(x) - cdf(0)) / (cdf(1) - cdf(0))

    assert continuous_quality(0.25, 0.33) == pytest.approx(
        truncated(0.25, 0.25, 0.19) * truncated(0.33, 0.44, 0.28)
    )
    assert continuous_quality(0, 1) == continuous_quality(0.5, 0) == 0


def test_a_stricter_setting_gives_less():
    relaxed, balanced, strict = (
        continuous_quality(0.25, 1, level) for level in ("relaxed", "balanced", "strict")
    )
    assert 1 > relaxed > balanced > strict > 0


def test_the_intersection_counts_repeats(tmp_path):
    paths = {"a": write(tmp_path, "a", {"v": list("xxxyq")}), "b": write(tmp_path, "b", {"v": list("xxyyz")})}
    profiles = {
        name: profile_table(FileSource(), table_at(str(path), name=name))[0] for name, path in paths.items()
    }
    (found,) = CachedMeasurer(Workspace(Store(tmp_path / "store")), profiles.values())(
        [(Key("a", ("v",)), Key("b", ("v",)))]
    ).values()
    assert found.paired_rows == 3
