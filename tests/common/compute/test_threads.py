import threading

import pytest
import torch

from vlmt_common.compute.threads import split_rows

MUCH = 10**12


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_parts_run_at_once_and_cover_every_row_once():
    together, spans = threading.Barrier(3, timeout=60), []
    split_rows(lambda *span: (together.wait(), spans.append(span)), 10, MUCH, torch)
    assert sorted(spans) == [(0, 3), (3, 6), (6, 10)]


def test_little_work_is_not_split():
    spans = []
    split_rows(lambda *span: spans.append(span), 10, 1000, torch)
    assert spans == [(0, 10)]


def test_an_error_in_any_part_reaches_the_caller():
    def work(start, _stop):
        if start:
            raise MemoryError

    with pytest.raises(MemoryError):
        split_rows(work, 10, MUCH, torch)
