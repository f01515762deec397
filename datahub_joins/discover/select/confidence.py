"""Put shared keys and fuzzy joins on the references' scale: the chance that the join is right and of use.

Each arrives with a score of whether its columns name the same things. A logistic regression adds what the
measurement and the chosen references say. The benchmark `joins shared_keys` fits it on model-labelled suggestions.
"""

import math

import numpy as np
from scipy.special import expit, logit

from datahub_joins.discover.index.column_index import DATE, TEXT
from datahub_joins.discover.select.databases import Databases
from datahub_joins.discover.select.selection import Contender, Selection

_WEIGHTS = {
    "constant": 5.27,
    "score": 0.59,
    "keys": 2.44,
    "growth": -2.25,
    "stray_codes": -5.15,
    "loose_members": -6.59,
    "in_databases": -0.99,
    "derived": -1.17,
}
_HIGHEST = 0.98
"""Nothing shows that two independent tables were meant to be joined, so a sure reference comes first."""
_MANY_KEYS = 50
_CODE_LENGTH = 4


def calibrate(selection: Selection, databases: Databases, contender: Contender) -> None:
    found = evidence(selection, databases, contender)
    contender.confidence = _HIGHEST * float(
        expit(sum(_WEIGHTS[name] * value for name, value in found.items()))
    )


def evidence(selection: Selection, databases: Databases, contender: Contender) -> dict[str, float]:
    lake, measurement = selection.lake, contender.measurement
    left, right = np.array(contender.left), np.array(contender.right)
    codes = len(left) == 1 and lake.kind[left[0]] == TEXT and lake.stat("longest")[left[0]] <= _CODE_LENGTH
    dates = (lake.kind[left] == DATE) & (lake.names.stem[left] != lake.names.stem[right])
    return {
        "constant": 1,
        "score": logit(np.clip(contender.confidence, 0.01, 0.99)),
        "keys": math.log(np.clip(measurement.shared_keys / _MANY_KEYS, 1 / _MANY_KEYS, 1)),
        "growth": math.log(measurement.growth),
        # Two systems of codes, such as those of two sports for their teams, agree in part.
        "stray_codes": codes
        * (1 - measurement.shared_keys / max(min(measurement.left.keys, measurement.right.keys), 1)),
        # Dates of different names, or a third column, often match by accident.
        "loose_members": (len(left) > 1 and dates.any()) or len(left) > 2,
        # A table that has references was made to be joined by those.
        "in_databases": sum(map(databases.hold, selection.tables(contender))),
        "derived": measurement.spec is not None,
    }
