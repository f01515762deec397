import random

from datahub_joins.store import Store
from datahub_joins.store.cache import Cache, Stage

SQUARES = Stage("squares", 1, int, capacity=40)


def squares(cache, numbers):
    """The results, and the numbers that had to be computed."""
    computed = []

    def compute(missing):
        computed.extend(missing)
        return {n: n * n for n in missing}

    return cache.fetch(SQUARES, {n: SQUARES.key((), n) for n in numbers}, compute), computed


def test_the_size_is_bounded_and_no_result_changes(tmp_path):
    rng = random.Random(0)
    with Store(tmp_path) as store:
        cache = Cache(store)
        for _ in range(60):
            cache = rng.choice([cache, cache, Cache(store)])
            numbers = rng.sample(range(200), rng.choice([1, 5, 15, 90]))
            assert squares(cache, numbers)[0] == {n: n * n for n in numbers}
            assert 0 < store.count(SQUARES.shelf) <= SQUARES.capacity


def test_the_least_recently_used_go_first_and_a_pass_over_the_lake_drops_none(tmp_path):
    with Store(tmp_path) as store:
        store.put("settings", {"older": b"than all of them"})
        squares(Cache(store), range(30))
        for new in range(100, 200, 10):
            cache = Cache(store)
            assert squares(cache, range(5))[1] == []
            squares(cache, range(new, new + 10))
            cache.drop_unasked()
        assert squares(Cache(store), [0, 5, 100, 189, 199])[1] == [5, 100]
        assert store.get("settings", ["older"])
