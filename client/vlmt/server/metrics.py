"""What ``/metrics`` tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("vlmt_http_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram(
            "vlmt_http_request_seconds",
            "Time from a request's first byte to its answer's last.",
            ["route"],
            registry=registry,
            buckets=(0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120),
        )
        self.open_requests = Gauge("vlmt_http_open_requests", "Requests being answered.", registry=registry)
        self.batch_items = Histogram(
            "vlmt_batch_items", "Texts or photos in a batch.", registry=registry, buckets=(1, 2, 4, 8, 16, 32, 64, 128)
        )
        self.waiting = Gauge("vlmt_waiting_characters", "Work that waits for the models.", registry=registry)
