"""Time proposing parents for the `keys` schemas in one lake, beside LSH Ensemble.

python -m benchmarks speed proposing DATA

Needs datasketch. Both start from columns that are already sketched: the peer's MinHashes are not timed.
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.joins.references import merged_lake
from datahub_joins import JoinFinder
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.overlaps import reference_pairs
from datahub_joins.lake.file_source import FileSource
from datahub_joins.profile.cell_hashes import canonical_columns
from datahub_joins.train.labels import read_labels


def minhashes(lake: LakeIndex) -> dict[int, object]:
    from datasketch import MinHash

    sketches = {}
    for number in np.flatnonzero(lake.key_like).tolist():
        batches = canonical_columns(
            FileSource(), lake.profiles[lake.table[number]], [lake.columns[number].name]
        )
        sketches[number] = MinHash(num_perm=128)
        values = {value.encode() for batch in batches for value in batch.column(0).drop_null().to_pylist()}
        sketches[number].update_batch(values)
    return sketches


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    from datasketch import MinHashLSHEnsemble

    with tempfile.TemporaryDirectory() as folder:
        work = merged_lake(sorted(path.parent for path in data.glob("keys/*/lake")), Path(folder))
        profiles = JoinFinder(work / "store").profile(work / "lake").profiles()
        start = time.perf_counter()
        lake = LakeIndex(profiles)
        child, parent = reference_pairs(lake, np.flatnonzero(lake.key_like))
        results = {
            "datahub-joins": (
                time.perf_counter() - start,
                set(zip(child.tolist(), parent.tolist(), strict=True)),
            )
        }
        sketches = minhashes(lake)
        labels = [[lake.numbers(key) for key in pair] for pair in read_labels(work / "truth.csv")]
    truth = {(left[0], right[0]) for left, right in labels if left and right and len(left) == 1}
    for threshold in (0.5, 0.8):
        start = time.perf_counter()
        index = MinHashLSHEnsemble(threshold=threshold, num_perm=128, num_part=16)
        index.index((n, sketches[n], int(lake.distinct[n])) for n in np.flatnonzero(lake.parents).tolist())
        pairs = {
            (n, found)
            for n, sketch in sketches.items()
            for found in index.query(sketch, int(lake.distinct[n]))
        }
        results[f"LSH Ensemble at {threshold}"] = time.perf_counter() - start, pairs
    for name, (seconds, pairs) in results.items():
        print(f"{name}: {seconds:.2f} s, {len(pairs):,} pairs, recall {len(truth & pairs) / len(truth):.3f}")


if __name__ == "__main__":
    main()
