"""When the heartbeat ends its process, counted in beats."""

from unittest.mock import Mock

import pytest
import redis

from vlmt_common.jobs.messages import Task
from vlmt_common.jobs.worker import heartbeat
from vlmt_common.jobs.worker.heartbeat import STALLED_BEATS, Heartbeat

TASK = Task(home="0" * 12, job="0" * 12, round=0, chunk=0, stage="translate")


class EndedError(Exception):
    pass


@pytest.fixture
def broker():
    return Mock(**{"backlog.return_value": 1})


@pytest.fixture
def worker(broker):
    return Heartbeat(broker, "translator@host", ("translate.transformers",))


@pytest.fixture
def ends(worker, monkeypatch):
    """Whether it ends within three times its limit. ``between`` is called with the number of beats so far."""

    def run(between=lambda beats: None):
        beats = iter(range(1, 3 * STALLED_BEATS))
        monkeypatch.setattr(heartbeat, "time", Mock(sleep=lambda _: between(next(beats))))
        monkeypatch.setattr(heartbeat, "os", Mock(**{"_exit.side_effect": EndedError}))
        with pytest.raises((EndedError, StopIteration)) as raised:
            worker.run()
        return raised.type is EndedError

    return run


def test_an_idle_worker_ends_while_tasks_wait(ends, broker):
    assert ends()
    assert broker.register.call_count == STALLED_BEATS


def test_an_idle_worker_stays_while_none_do(ends, broker):
    broker.backlog.return_value = 0
    assert not ends()


def test_a_long_task_is_no_stall(ends, worker):
    with worker.leasing(TASK):
        assert not ends()


def test_tasks_shorter_than_a_beat_are_no_stall(ends, worker):
    def take_one(_):
        with worker.leasing(TASK):
            pass

    assert not ends(take_one)


def test_a_broker_that_fails_starts_the_count_again(ends, broker):
    def fail_now_and_then(beats):
        broker.register.side_effect = None if beats % (STALLED_BEATS - 1) else redis.ConnectionError

    assert not ends(fail_now_and_then)
