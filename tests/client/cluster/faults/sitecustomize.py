"""Python runs this in every worker that the tests start. It lets files in ``$FAULTS`` steer the real services.

hold-extract, hold-translate   The worker touches ``held`` and waits inside its chunk for as long as the file exists.
little-memory                  A batch of more than one asks torch for more memory than any machine has.
gpu-fails                      The next batch meets a CUDA error, and so does every later one of that process.
deaf                           The translator's Celery loop stops after its next chunk, and is given 3 beats for it.
calls                          Written by the workers: a line for each call, with its number of items.

A photo or a sentence that contains CRASH kills the process, as a bug in a decoder would.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path


def before(stage, items, crash):
    if crash:
        os.kill(os.getpid(), signal.SIGKILL)
    with (FAULTS / "calls").open("a") as calls:
        print(stage, items, file=calls)
    while (FAULTS / f"hold-{stage}").exists():
        (FAULTS / "held").touch()
        time.sleep(0.05)


def starve(kind, name):
    method = getattr(kind, name)
    if hasattr(method, "starved"):
        return

    def starved(self, batch, *args, **options):
        with suppress(FileNotFoundError):
            (FAULTS / "gpu-fails").unlink()
            kind.is_lost = True
        if hasattr(kind, "is_lost"):
            raise RuntimeError("CUDA error: unspecified launch failure")
        if len(batch) > 1 and (FAULTS / "little-memory").exists():
            (FAULTS / "ran-out").touch()
            sys.modules["torch"].empty(1 << 60, dtype=sys.modules["torch"].uint8)
        return method(self, batch, *args, **options)

    starved.starved = True
    setattr(kind, name, starved)


def steer_extractor():
    from vlmt_extractor import service

    extract = service.extract

    def steered(settings, space, images):
        before("extract", len(images), any(b"CRASH" in image for image in images))
        detector = service.loaded_detector(settings, space)
        starve(type(detector), "detect")
        return extract(settings, space, images)

    service.extract = steered


def deafen():
    from vlmt_common.jobs.worker import heartbeat, main

    handle = main.Worker.handle

    def handle_and_stall(*arguments):
        handle(*arguments)
        with suppress(FileNotFoundError):
            (FAULTS / "deaf").unlink()
            heartbeat.STALLED_BEATS = 3
            signal.pause()

    main.Worker.handle = handle_and_stall


def steer_translator():
    from vlmt_translator import service

    translate, train = service.translate, service.train

    def steered(settings, work, rows, photos):
        before("translate", len(rows), any("CRASH" in row.source for row in rows))
        starve(type(service.loaded_translator(settings, work.model, work.precision)), "_search")
        return translate(settings, work, rows, photos)

    def steered_train(settings, work, rows, valid, on_progress):
        def on_step(progress):
            before("train", progress.step, crash=False)
            on_progress(progress)

        return train(settings, work, rows, valid, on_step)

    service.translate, service.train = steered, steered_train


if "FAULTS" in os.environ:
    FAULTS = Path(os.environ["FAULTS"])
    if "vlmt_extractor.tasks" in sys.orig_argv:
        steer_extractor()
    elif "vlmt_translator.tasks" in sys.orig_argv:
        steer_translator()
        deafen()
