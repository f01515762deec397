"""From the counts in samples to estimates for the whole tables."""

from msgspec.structs import replace

from datahub_joins.measure.measurement import Measurement, Side


def scaled(sample: Measurement, shares: tuple[float, float], singles: tuple[int, int]) -> Measurement:
    """`shares` are the chances of a row to be in each sample, and `singles` their keys that have one row."""
    left_seen, right_seen = map(_share_of_keys, (sample.left, sample.right), shares, singles)
    left, right = (
        _side(sample.left, shares[0], left_seen, right_seen),
        _side(sample.right, shares[1], right_seen, left_seen),
    )
    joined = round(sample.joined_rows / shares[0] / shares[1])
    if right.most == 1:  # A sample of the left side is no such proof, since it hides repeats.
        joined = min(joined, left.matched)
    return replace(
        sample,
        left=left,
        right=right,
        joined_rows=joined,
        shared_keys=min(round(sample.shared_keys / left_seen / right_seen), left.keys, right.keys),
        paired_rows=min(round(sample.paired_rows / shares[0] / shares[1]), left.matched, right.matched),
        measured_at=None,
    )


def _share_of_keys(side: Side, share: float, singles: int) -> float:
    """How many of a table's keys its sample holds, by the first-order jackknife of Haas and Stokes (1998)."""
    return 1 - (1 - share) * singles / max(side.rows, 1)


def _side(side: Side, share: float, seen: float, partners_seen: float) -> Side:
    rows = round(side.rows / share)
    matched = min(round(side.matched / share / partners_seen), rows)
    return Side(rows, min(round(side.keys / seen), rows), matched, side.most)
