"""What Redis holds beside the queues: who is alive, who works on what, and how often that was tried.

All of it expires by itself, and all of it can be lost without losing work.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import redis
from pydantic import ValidationError

from vlmt_common.jobs.broker.address import Address
from vlmt_common.jobs.messages import Task
from vlmt_common.value import Value

T = TypeVar("T")

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.0
LEASE_SECONDS = 15
WORKER_TTL_SECONDS = 6
PRIORITIES = (0, 6)  # a job of one chunk, and the others
PRIORITY_SEPARATOR = ":"

_WORKERS = "vlmt:workers"
_SPARE_KEYS = 64  # for messages that a stopping worker puts back
_TRIES_SECONDS = 7 * 24 * 3600
_RENEW = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])
redis.call('SET', KEYS[2], KEYS[1], 'EX', ARGV[2])
return 1
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


class WorkerInfo(Value):
    """A live process and the queues that it serves."""

    name: str
    queues: tuple[str, ...]
    busy_with: str | None = None  # a job's id
    standby: bool = False  # a supervisor, which has a worker for these queues or will start one


class BrokerState:
    """Safe to share between threads. Methods raise ``redis.RedisError`` while the broker is away."""

    def __init__(self, address: Address, timeout: float = 30.0) -> None:
        self.address = address
        self.redis = redis.Redis.from_url(
            address.redis_url, protocol=2, socket_timeout=timeout, socket_connect_timeout=min(timeout, 5.0)
        )

    def register(self, info: WorkerInfo) -> None:
        with self.redis.pipeline() as pipe:
            pipe.set(f"vlmt:worker:{info.name}", info.model_dump_json(), ex=WORKER_TTL_SECONDS)
            pipe.sadd(_WORKERS, info.name)
            pipe.execute()

    def workers(self) -> list[WorkerInfo]:
        names = sorted(name.decode(errors="replace") for name in self.redis.smembers(_WORKERS))
        found = []
        for name, text in zip(names, self.redis.mget([f"vlmt:worker:{name}" for name in names]), strict=True):
            if text is None:
                with suppress(redis.ResponseError):  # a broker that cannot write can still be read
                    self.redis.srem(_WORKERS, name)
                continue
            with suppress(ValidationError):
                found.append(WorkerInfo.model_validate_json(text))
        return found

    def serves(self, queue: str) -> bool:
        return any(queue in worker.queues for worker in self.workers())

    def unregister(self, worker: str) -> None:
        """Free a dead worker's task now, rather than when its lease ends."""
        if lease := self.redis.get(f"vlmt:holding:{worker}"):
            self.redis.eval(_RELEASE, 1, lease, worker)
        self.redis.delete(f"vlmt:worker:{worker}", f"vlmt:holding:{worker}")

    def lease(self, task: Task, worker: str) -> bool:
        """Take or renew a task's lease, unless another worker has it."""
        keys = f"vlmt:lease:{task.key}", f"vlmt:holding:{worker}"
        return bool(self.redis.eval(_RENEW, 2, *keys, worker, str(LEASE_SECONDS)))

    def release(self, task: Task, worker: str) -> None:
        self.redis.eval(_RELEASE, 1, f"vlmt:lease:{task.key}", worker)

    def backlog(self, queues: Iterable[str]) -> int:
        return sum(self.redis.llen(name) for queue in queues for name in _lists(queue))

    def note_sent(self, task: Task, queue: str, priority: int) -> None:
        name = _lists(queue)[PRIORITIES.index(priority)]
        sent, waiting = f"vlmt:sent:{name}", self.redis.llen(name)
        with self.redis.pipeline() as pipe:
            pipe.lpush(sent, task.key).ltrim(sent, 0, waiting + _SPARE_KEYS).expire(sent, _TRIES_SECONDS).execute()

    def queued(self, queue: str) -> set[str]:
        """The keys of the tasks that wait in a queue, found without reading Kombu's messages, whose format is its own.

        A queue is first in, first out, so if it has N messages they are the last N that were sent. Where that is wrong
        for a moment, a task is sent twice or a little late.
        """
        keys: set[str] = set()
        for name in _lists(queue):
            with self.redis.pipeline() as pipe:
                waiting, sent = pipe.llen(name).lrange(f"vlmt:sent:{name}", 0, -1).execute()
            keys.update(key.decode(errors="replace") for key in sent[:waiting])
        return keys

    def is_leased(self, task: Task) -> bool:
        return bool(self.redis.exists(f"vlmt:lease:{task.key}"))

    def count_try(self, task: Task, what: str) -> int:
        with self.redis.pipeline() as pipe:
            pipe.hincrby(f"vlmt:tries:{task.key}", what).expire(f"vlmt:tries:{task.key}", _TRIES_SECONDS)
            return int(pipe.execute()[0])

    def tries(self, task: Task) -> dict[str, int]:
        return {what.decode(): int(count) for what, count in self.redis.hgetall(f"vlmt:tries:{task.key}").items()}

    def set_tries(self, task: Task, what: str, count: int) -> None:
        with self.redis.pipeline() as pipe:
            pipe.hset(f"vlmt:tries:{task.key}", what, str(count)).expire(f"vlmt:tries:{task.key}", _TRIES_SECONDS)
            pipe.execute()

    def clear_tries(self, task: Task) -> None:
        self.redis.delete(f"vlmt:tries:{task.key}")

    def publish(self, home: str, job: str) -> None:
        """Tell the coordinator and whoever waits that a job has changed. They also look by themselves, later."""
        with suppress(redis.RedisError):
            self.redis.publish(f"vlmt:changed:{home}", job)

    @contextmanager
    def subscribe(self, home: str) -> Iterator["Subscription"]:
        changes = Subscription(self.redis, f"vlmt:changed:{home}")
        try:
            yield changes
        finally:
            changes.close()


class Subscription:
    """Hears of changed jobs from the moment that it is made, and outlives the broker's restarts."""

    def __init__(self, client: redis.Redis, channel: str) -> None:
        self._client, self._channel = client, channel
        self._subscription: redis.client.PubSub | None = None
        self.wait(0)

    def wait(self, seconds: float) -> set[str]:
        """The ids of changed jobs, as soon as there are any."""
        changed: set[str] = set()
        try:
            if self._subscription is None:
                self._subscription = self._client.pubsub()
                self._subscription.subscribe(self._channel)
                self._subscription.get_message(timeout=5)  # the confirmation
            while message := self._subscription.get_message(timeout=0 if changed else seconds):
                if message["type"] == "message":
                    changed.add(message["data"].decode(errors="replace"))
        except redis.RedisError:
            self.close()
            time.sleep(seconds)
        return changed

    def close(self) -> None:
        if self._subscription:
            self._subscription.close()
        self._subscription = None


def with_retry(call: Callable[[], T]) -> T:
    """Repeat a call to the broker until it is back."""
    warned = False
    while True:
        try:
            result = call()
        except redis.RedisError as error:
            if not warned:
                log.warning("Waiting for the broker: %s", error)
            warned = True
            time.sleep(0.5)
        else:
            if warned:
                log.warning("The broker is back")
            return result


def _lists(queue: str) -> list[str]:
    return [f"{queue}{PRIORITY_SEPARATOR}{priority}" if priority else queue for priority in PRIORITIES]
