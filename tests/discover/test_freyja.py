"""The paper's worked examples, and the shape that it gives the continuous quality."""

from statistics import NormalDist

import pytest

from datahub_joins.discover.index.freyja import (
    cardinality_proportion,
    continuous_quality,
    discrete_quality,
    multiset_jaccard,
)
from datahub_joins.lake import Access, table_at
from datahub_joins.measure.measuring import measure
from datahub_joins.profile.profiler import profile_table
from datahub_joins.records.joins import Key
from tests.lakes import write

HIGH, MEDIUM = 4, 2


def test_example_one_has_equal_jaccards():
    assert multiset_jaccard(500, 1000, 1000) == multiset_jaccard(500, 500, 1500) == 0.25


def test_example_two_tells_them_apart():
    assert cardinality_proportion(1000, 1000) == 1
    assert cardinality_proportion(500, 1500) == pytest.approx(0.33, abs=0.005)


def test_example_three_ranks_them_high_and_medium():
    assert (discrete_quality(0.25, 1), discrete_quality(0.25, 0.33), discrete_quality(0.01, 1)) == (
        HIGH,
        MEDIUM,
        0,
    )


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
    profiles = {name: profile_table(table_at(str(path), name=name))[0] for name, path in paths.items()}
    (found,) = measure([(Key("a", ("v",)), Key("b", ("v",)))], profiles, Access()).values()
    assert found.paired_rows == 3
