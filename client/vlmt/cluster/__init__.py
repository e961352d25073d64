"""The processes that run jobs: an embedded Redis, workers, and the supervisor that keeps them alive."""

from vlmt.cluster.background import running_cluster
from vlmt.cluster.redis import find_redis_server, redis_server

__all__ = ["find_redis_server", "redis_server", "running_cluster"]
