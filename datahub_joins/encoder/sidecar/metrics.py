"""The sidecar's Prometheus metrics.

All but `te_batch_splits` and `te_batch_inference_duration` have the names that text-embeddings-inference uses.
"""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_SIZES = [4**power for power in range(9)]


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        counter = partial(Counter, registry=self.registry)
        histogram = partial(Histogram, registry=self.registry)
        self.requests = counter("te_request_count", "Requests to embed.")
        self.failures = counter("te_request_failure", "Requests that failed.", ["err"])
        self.texts = counter("te_embed_count", "Texts embedded.")
        self.splits = counter("te_batch_splits", "Batches halved for lack of memory.")
        self.queue_size = Gauge("te_queue_size", "Texts waiting or running.", registry=self.registry)
        self.request_seconds = histogram("te_request_duration", "Seconds a request.")
        self.tokenize_seconds = histogram("te_request_tokenization_duration", "Seconds tokenizing a request.")
        self.queue_seconds = histogram("te_request_queue_duration", "Seconds before a request was batched.")
        self.batch_seconds = histogram("te_batch_inference_duration", "Seconds a batch.")
        self.batch_size = histogram("te_batch_next_size", "Texts a batch.", buckets=_SIZES)
        self.batch_tokens = histogram("te_batch_next_tokens", "Tokens a batch.", buckets=_SIZES)
