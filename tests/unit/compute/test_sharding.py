import numpy as np
import pytest

from lesionflow.compute.sharding import split_range, split_reusing_shards


@pytest.mark.parametrize("seed", range(20))
def test_shards_partition_the_range_and_reuse_an_earlier_run(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([7, 100, 500]))
    old_total, new_total = sorted(10 * rng.integers(1, 200, 2))
    old_shards = set(split_range(0, old_total, size))
    shards = split_reusing_shards(new_total, size, lambda *bounds: bounds in old_shards)
    assert [index for bounds in shards for index in range(*bounds)] == list(range(new_total))
    assert max(stop - start for start, stop in shards) <= size
    assert old_shards <= set(shards)
