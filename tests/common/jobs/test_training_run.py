import threading
from unittest.mock import Mock

from tests.client.cluster.harness import until
from vlmt_common.jobs.worker.training import TrainingRun
from vlmt_common.messages import TrainProgress


def test_training_does_not_wait_for_a_broker_that_hangs():
    answers, recorded = threading.Event(), []

    def set_tries(_task, what, count):
        answers.wait(60)
        recorded.append((what, count))

    ledger = Mock()
    run = TrainingRun(Mock(broker=Mock(set_tries=set_tries, tries=lambda _: {})), ledger)
    for step in (1, 2, 3):
        run.on_progress(TrainProgress(step=step, steps=3, loss=1, valid_loss=1))
    assert (ledger.note_training.call_count, recorded) == (3, [])
    answers.set()
    until(lambda: recorded == [("furthest", 1), ("run", 1)])
