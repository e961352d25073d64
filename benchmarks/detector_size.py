"""What DETR finds at each input size, on Multi30k's validation photos.

Usage: python benchmarks/detector_size.py MULTI30K_FOLDER
"""

import gzip
import re
import sys
import time
from pathlib import Path

from vlmt_common.settings import Settings
from vlmt_common.store.record import Record
from vlmt_common.store.space import DetectorSpec
from vlmt_extractor.detectors import describe
from vlmt_extractor.service import extract

# A class, and the caption words that say it is in the photo.
MENTIONS = {
    "person": "man|men|woman|women|boys?|girls?|child|children|people|person",
    "dog": "dogs?|puppy",
    "bicycle": "bicycles?|bikes?",
    "sports ball": "ball",
    "horse": "horses?",
    "boat": "boats?",
    "bench": "bench",
    "skateboard": "skateboard",
    "frisbee": "frisbee",
}


def main(folder: Path) -> None:
    names = (folder / "data/task1/image_splits/val.txt").read_text().split()
    lines = gzip.decompress((folder / "data/task1/raw/val.en.gz").read_bytes()).decode().lower().splitlines()
    pairs = [(folder / "photos" / name, line) for name, line in zip(names, lines, strict=True)]
    images, captions = zip(*((path.read_bytes(), caption) for path, caption in pairs if path.exists()), strict=True)
    print("| Size | People found | Other named things found | Unnamed dogs | Regions above 0.5 | Photos/s |")
    print("|---|---|---|---|---|---|")
    for size in (224, 320, 384, 448):
        space = describe(DetectorSpec(name="detr", size=size))
        extract(Settings.load(), space, images[:2])
        start = time.perf_counter()
        records = [each.above(0.5) for each in extract(Settings.load(), space, images) if isinstance(each, Record)]
        rate = len(images) / (time.perf_counter() - start)
        cases = [
            (label, bool(re.search(rf"\b({words})\b", caption)), space.classes.index(label) in record.classes)
            for record, caption in zip(records, captions, strict=True)
            for label, words in MENTIONS.items()
        ]
        people = [found for label, named, found in cases if named and label == "person"]
        things = [found for label, named, found in cases if named and label != "person"]
        unnamed = sum(found and not named for label, named, found in cases if label == "dog")
        regions = sum(map(len, records)) / len(records)
        print(
            f"| {size} | {sum(people)} of {len(people)} | {sum(things)} of {len(things)} | {unnamed} "
            f"| {regions:.1f} | {rate:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
