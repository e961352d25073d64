"""The extractor's chunk function, the same in a worker and in the caller's own process."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

from vlmt_common.compute.allocator import reuse_memory
from vlmt_common.compute.out_of_memory import bisect_on_error
from vlmt_common.errors import VlmtError
from vlmt_common.image import Picture
from vlmt_common.messages import chunked
from vlmt_common.settings import Settings
from vlmt_common.store.record import Extracted
from vlmt_common.store.space import FeatureSpace
from vlmt_extractor.detectors import Detector, load_detector


def extract(settings: Settings, space: FeatureSpace, images: Sequence[bytes]) -> list[Extracted]:
    """Each file's record, or why it has none."""
    return extract_with(loaded_detector(settings, space), images)


def loaded_detector(settings: Settings, space: FeatureSpace) -> Detector:
    return _load(settings, space.model_dump_json())


@lru_cache(maxsize=2)
def _load(settings: Settings, space: str) -> Detector:
    import torch

    reuse_memory()
    if settings.threads:
        torch.set_num_threads(settings.threads)
    return load_detector(settings, FeatureSpace.model_validate_json(space))


def extract_with(detector: Detector, images: Sequence[bytes]) -> list[Extracted]:
    results: list[Extracted] = []
    for batch in chunked(_decode_ahead(detector, images), detector.batch_size):
        pictures = [picture for picture in batch if isinstance(picture, Picture)]
        records = iter(bisect_on_error(detector.detect, pictures) if pictures else [])
        results += [next(records) if isinstance(picture, Picture) else picture for picture in batch]
    return results


def _decode_ahead(detector: Detector, images: Sequence[bytes]) -> Iterator[Picture | str]:
    """Pillow releases the GIL, so the next batch decodes while the model works on this one."""

    def read(data: bytes) -> Picture | str:
        try:
            return detector.read(data)
        except VlmtError as error:
            return str(error)

    with ThreadPoolExecutor(min(detector.batch_size, os.cpu_count() or 1, 12)) as pool:
        ahead: deque[Future[Picture | str]] = deque()
        for data in images:
            ahead.append(pool.submit(read, data))
            if len(ahead) >= 2 * detector.batch_size:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
