"""Fit and check the confidence of shared keys and fuzzy joins, on model-labelled open data.

python -m benchmarks joins shared_keys FILES

FILES is laid out as source/publisher/... The publishers that the ranking models train on give the weights for
`discover/select/confidence.py`. The others are scanned apart, to check the weights that are there now.
"""

import csv
import tempfile
from pathlib import Path
from unittest import mock

import click
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from datahub_joins import JoinFinder
from datahub_joins.discover.select import confidence
from datahub_joins.records.joins import Join
from datahub_joins.train.scoring import calibration_error
from datahub_joins.train.shipped.corpus import trains_on_publisher

_LABELS = Path(__file__).with_suffix(".csv")
_LOWEST_CONFIDENCE = 0.2


def scan(files: Path, store: Path, training: bool) -> list[tuple[Join, dict[str, float]]]:
    """The joins that are not exact references, each with the evidence that its confidence came from."""
    seen, evidence = {}, confidence.evidence

    def recorded(selection, databases, contender):
        keys = selection.lake.key(contender.left), selection.lake.key(contender.right)
        return seen.setdefault((*keys, bool(contender.via)), evidence(selection, databases, contender))

    publishers = [p for p in files.glob("*/*/") if trains_on_publisher(p.name) == training]
    with mock.patch.object(confidence, "evidence", recorded):
        include = [f"{publisher.relative_to(files)}/*" for publisher in publishers]
        joins = JoinFinder(store).scan(files, include=include, min_confidence=_LOWEST_CONFIDENCE)
    found = ((join, seen.get((join.left, join.right, join.matching == "fuzzy"))) for join in joins)
    return [
        (join, own) for join, own in found if own and (join.relation == "shared" or join.matching == "fuzzy")
    ]


def fit(evidence: list[dict[str, float]], usable: list[bool]) -> dict[str, float]:
    rows, sign = np.array([list(own.values()) for own in evidence], float), np.where(usable, 1, -1)
    weights = minimize(
        lambda w: w[1:] @ w[1:] / 4 - log_expit(sign * (rows @ w)).sum(), np.zeros(len(rows.T))
    ).x
    print(f"In the fit: calibration error {calibration_error(expit(rows @ weights), usable):.3f}")
    return dict(zip(evidence[0], weights.round(2).tolist(), strict=True))


@click.command(help=__doc__)
@click.argument("files", type=click.Path(exists=True, path_type=Path))
def main(files: Path) -> None:
    with _LABELS.open(newline="", encoding="utf-8") as file:
        labels = {(row["left"], row["right"]): row["usable"] == "1" for row in csv.DictReader(file)}
    for training in (True, False):
        with tempfile.TemporaryDirectory() as store:
            found = scan(files, Path(store), training)
        known = [
            (join, own, labels[pair])
            for join, own in found
            if (pair := (str(join.left), str(join.right))) in labels
        ]
        print(f"{len(known)} of {len(found)} suggestions have a label")
        if training:
            print(fit([own for _, own, _ in known], [usable for _, _, usable in known]))
            continue
        for kind in ("shared", "fuzzy"):
            own_kind = [
                (j.confidence, usable)
                for j, _, usable in known
                if (j.matching == "fuzzy") == (kind == "fuzzy") and j.confidence >= 0.5
            ]
            confidences, usable = zip(*own_kind, strict=True)
            error = calibration_error(confidences, usable)
            print(f"Left out, {kind}: {sum(usable)} of {len(usable)} usable, calibration error {error:.3f}")


if __name__ == "__main__":
    main()
