"""The sidecar's Prometheus metrics.

All but `te_batch_splits` and `te_batch_inference_duration` have the names that text-embeddings-inference uses.
"""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_SIZES = [4**power for power in range(9)]


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("te_request_count", "Requests to embed.", registry=registry)
        self.failures = Counter("te_request_failure", "Requests that failed.", ["err"], registry=registry)
        self.texts = Counter("te_embed_count", "Texts embedded.", registry=registry)
        self.splits = Counter("te_batch_splits", "Batches halved for lack of memory.", registry=registry)
        self.queue_size = Gauge("te_queue_size", "Texts waiting or running.", registry=registry)
        self.request_seconds = Histogram("te_request_duration", "Seconds a request.", registry=registry)
        self.tokenize_seconds = Histogram(
            "te_request_tokenization_duration", "Seconds spent tokenizing a request.", registry=registry
        )
        self.queue_seconds = Histogram(
            "te_request_queue_duration", "Seconds before a request was batched.", registry=registry
        )
        self.batch_seconds = Histogram("te_batch_inference_duration", "Seconds a batch.", registry=registry)
        self.batch_size = Histogram("te_batch_next_size", "Texts a batch.", buckets=_SIZES, registry=registry)
        self.batch_tokens = Histogram(
            "te_batch_next_tokens", "Tokens a batch.", buckets=_SIZES, registry=registry
        )
