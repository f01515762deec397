"""Adaptive hierarchical clustering of the descriptions: section 3.2 of the PolyJoin paper."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import affinity_propagation
from sklearn.exceptions import ConvergenceWarning

from datahub_joins.encoder.protocol import Vectors

# Affinity propagation is quadratic. Past this many points a sample is clustered, and the rest are assigned.
_MAX_POINTS = 1000
# The messages oscillate under scikit-learn's default of 0.5 when the preference is low.
_DAMPING = 0.8


class Layer(NamedTuple):
    centroids: Vectors
    labels: NDArray[np.intp]


def preferences(similarities: NDArray[np.float32], layers: int) -> list[float]:
    """Even steps from the least similarity to the median; a higher preference gives more clusters."""
    return np.linspace(similarities.min(), np.median(similarities), layers).tolist()


def cluster_in_layers(vectors: Vectors, layers: int, iterations: int, seed: int) -> list[Layer]:
    """Coarsest first. The vectors have unit length, and each centroid is one of them."""
    sample = vectors[np.random.default_rng(seed).permutation(len(vectors))[:_MAX_POINTS]]
    similarities = 2 * sample @ sample.T - 2  # Equation 2: minus the squared distance.

    def cluster(preference: float) -> Layer:
        exemplars, _ = affinity_propagation(
            similarities.astype(np.float64),
            preference=preference,
            max_iter=iterations,
            damping=_DAMPING,
            random_state=seed,
        )
        centroids = sample[exemplars] if len(exemplars) else sample[:1]
        return Layer(centroids, (vectors @ centroids.T).argmax(1))

    # A thread for each layer, since a GPU would otherwise wait here for most of an epoch.
    with warnings.catch_warnings(), ThreadPoolExecutor(layers) as pool:
        # The paper stops at its iteration limit too, and takes the exemplars that it has by then.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "All samples have mutually equal similarities")
        return list(pool.map(cluster, preferences(similarities, layers)))
