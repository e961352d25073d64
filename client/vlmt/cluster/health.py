"""What ``vlmt doctor`` looks at. Run as a module, it is a container's health check."""

import os
import shutil
import socket
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import redis

from vlmt import services
from vlmt.cluster.redis import find_redis_server
from vlmt_common.compute.gpus import usable_device, why_unusable
from vlmt_common.errors import VlmtError
from vlmt_common.jobs.client import Jobs, connect
from vlmt_common.jobs.home import home_id
from vlmt_common.jobs.queues import store_queue
from vlmt_common.messages import LlmRef
from vlmt_common.settings import Settings
from vlmt_common.store.feature_store import named_store, store_names

_LITTLE_SPACE = 1 << 30


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    ok: bool = True


def examine_llm(llm: LlmRef | None) -> Iterator[Finding]:
    if llm:
        try:
            failure = services.llm_server(llm).reply([{"role": "user", "content": "Say OK."}], 16).failure
        except VlmtError as error:
            yield Finding("llm", error.worded("command"), ok=False)
        else:
            yield Finding("llm", f"{llm.model} at {llm.url}: {failure or 'it answers'}", ok=not failure)


def examine(settings: Settings) -> Iterator[Finding]:
    checks = {"home": _home, "device": _devices, "broker": _broker, "jobs": _jobs, "store": _stores, "model": _models}
    for topic, check in checks.items():
        try:
            yield from check(settings)
        except (VlmtError, OSError, redis.RedisError) as error:
            yield Finding(topic, str(error), ok=False)


def check_device(settings: Settings) -> None:
    """Refuse a GPU that was asked for and cannot be used. Another process tries it, so this one keeps no memory."""
    if settings.device not in ("auto", "cpu"):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(_usable_device, settings.device).result()


def _usable_device(requested: str) -> str:
    import torch

    return usable_device(requested, torch)


def _home(settings: Settings) -> Iterator[Finding]:
    existing = next(folder for folder in (settings.home, *settings.home.parents) if folder.exists())
    free = shutil.disk_usage(existing).free
    yield Finding("home", f"{settings.home}, with {free / 1e9:.1f} GB free", ok=free >= _LITTLE_SPACE)
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        yield Finding("home", f"{existing} is not a folder that can be written: set VLMT_HOME to one.", ok=False)


def _devices(settings: Settings) -> Iterator[Finding]:
    import torch

    gpus = torch.cuda.device_count()
    yield Finding("device", f"cpu, threads: {settings.threads or torch.get_num_threads()}")
    for number in range(gpus):
        if reason := why_unusable(f"cuda:{number}", torch):
            problem = f"cuda:{number} cannot be used ({reason}): see docs/reference/install.md."
            yield Finding("device", problem, ok=False)
        else:
            gpu = torch.cuda.get_device_properties(number)
            yield Finding("device", f"cuda:{number}, {gpu.name}, {gpu.total_memory / 1e9:.0f} GB")
    if not gpus and shutil.which("nvidia-smi"):
        yield Finding("device", "There is an NVIDIA driver, but torch sees no GPU: install a CUDA torch.", ok=False)
    yield Finding("device", f"torch {torch.__version__} computes on {usable_device(settings.device, torch)}")


def _broker(settings: Settings) -> Iterator[Finding]:
    if (jobs := connect(settings)) is None:
        try:
            advice = f"'vlmt up' would start {find_redis_server()}."
        except VlmtError as error:
            advice = str(error)
        yield Finding("broker", f"None, so commands work in their own process. {advice}")
        return
    facts = jobs.broker.redis.info()
    version = facts.get("valkey_version") or facts.get("redis_version")
    yield Finding("broker", f"{jobs.broker.address}, version {version}, using {facts.get('used_memory_human')}")
    if "err" in (facts.get("aof_last_write_status"), facts.get("rdb_last_bgsave_status")):
        yield Finding("broker", "It cannot write to its disk: free some space.", ok=False)
    workers = jobs.broker.workers()
    live = {queue for worker in workers if not worker.standby for queue in worker.queues}
    for worker in workers:
        if queues := [queue.partition("@")[0] for queue in worker.queues if not (worker.standby and queue in live)]:
            verb = "will start a worker for" if worker.standby else "serves"
            busy = f", and is on job {worker.busy_with}" if worker.busy_with else ""
            yield Finding("worker", f"{worker.name} {verb} {', '.join(queues)}{busy}")
    served = [queue for worker in workers for queue in worker.queues]
    for role, start in (("extractor", "extract."), ("translator", "translate.transformers")):
        if not any(queue.startswith(start) for queue in served):
            yield Finding("worker", f"There is no {role}: start 'vlmt worker {role}'.", ok=False)
    if store_queue(home_id(settings)) not in served:
        yield Finding("worker", "Nothing hands out this home's jobs: start 'vlmt worker store' here.", ok=False)


def _jobs(settings: Settings) -> Iterator[Finding]:
    jobs = Jobs(settings)
    found = jobs.list()
    states = Counter(status.state for status in found)
    yield Finding("jobs", ", ".join(f"{count} {state}" for state, count in sorted(states.items())) or "none")
    yield from (Finding("jobs", error, ok=False) for error in jobs.unreadable().values())
    for status in found:
        if status.state == "running":
            for obstacle in (each for each in jobs.status(status.id).messages if each not in status.messages):
                yield Finding("jobs", f"{status.id}: {obstacle}", ok=False)


def _stores(settings: Settings) -> Iterator[Finding]:
    if not (names := store_names(settings)):
        yield Finding("store", "none yet")
    for name in names:
        try:
            store = named_store(settings, name)
            size = (store.folder / "data.mdb").stat().st_size
            yield Finding("store", f"{name}: {len(store)} ids, {store.record_count} records, {size / 1e6:.0f} MB")
        except VlmtError as error:
            yield Finding("store", str(error), ok=False)


def _models(settings: Settings) -> Iterator[Finding]:
    if not (folders := services.model_folders(settings)):
        yield Finding("model", "none yet")
    for folder in folders:
        try:
            model = services.describe_model(folder)
            pair = f"{model.source_language}-{model.target_language}"
            yield Finding("model", f"{folder.name}: {pair} on {model.backbone}, {model.signature or 'text only'}")
        except VlmtError as error:
            yield Finding("model", str(error), ok=False)


def is_serving(settings: Settings, role: str) -> bool:
    """Whether this host's process of that role tells the broker that it is alive."""
    try:
        jobs = connect(settings)
        workers = [worker for worker in jobs.broker.workers() if not worker.standby] if jobs else []
    except (VlmtError, redis.RedisError):
        return False
    if role == "store":
        return any(store_queue(home_id(settings)) in worker.queues for worker in workers)
    return any(worker.name.startswith(f"{role}@{socket.gethostname()}-") for worker in workers)


if __name__ == "__main__":
    sys.exit(0 if is_serving(Settings.load(), sys.argv[1]) else 1)
