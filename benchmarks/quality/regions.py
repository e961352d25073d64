"""The default detector's regions: what they box, how varied they are, and whether their confidences are calibrated.

Usage: python -m benchmarks.quality.regions SHARED_FOLDER
That fits the weights in vlmt_common/owl/records.py to the verdicts in regions.tsv, and checks them on unseen photos.
"""

from __future__ import annotations

import csv
import io
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision.ops import box_convert, box_iou

from benchmarks.quality.fitting import logistic_regression, reliability
from vlmt import services
from vlmt.evaluation import multi30k
from vlmt_common import owl
from vlmt_common.owl.records import evidence
from vlmt_common.settings import Settings
from vlmt_extractor.detectors.owl.detector import Owl
from vlmt_extractor.service import loaded_detector

VERDICTS = Path(__file__).with_name("regions.tsv")
_SMALLEST, _OVERLAP, _PHOTOS = 0.005, 0.5, 40
_SAME_BOX = 0.15  # the sum of the distances between its edges and those of the box that was judged


def rows(settings: Settings, coco: Path) -> Iterator[tuple[str, str]]:
    paths = sorted((coco / "images").iterdir())
    records = services.extract(settings, owl.SPACE, [path.read_bytes() for path in paths])
    boxed = []
    for path, record in zip(paths, records, strict=True):
        objects = torch.tensor([*map(float, (coco / "labels" / f"{path.stem}.txt").read_text().split())]).view(-1, 5)
        wanted = box_convert(objects[objects[:, 3] * objects[:, 4] > _SMALLEST, 1:], "cxcywh", "xyxy")
        boxed += (box_iou(wanted, torch.from_numpy(record.boxes)).amax(1) > _OVERLAP).tolist()
    yield "COCO's objects that a region boxes", f"{np.mean(boxed):.0%} ({sum(boxed)} of {len(boxed)})"
    yield "Distinct classes a photo", f"{np.mean([len(set(each.classes)) for each in records]):.1f}"
    attributes = {attribute for each in records[:_PHOTOS] for attribute in each.attributes}
    yield f"Distinct attributes over {_PHOTOS} photos", str(len(attributes))


def judged(folder: Path) -> dict[str, list[tuple[int, np.ndarray, int]]]:
    """By kind of confidence: the photo's number, the evidence and the verdict, where the label is still as judged."""
    with VERDICTS.open(encoding="utf-8") as file:
        by_photo = defaultdict(list)
        for row in csv.DictReader((line for line in file if line[0] != "#"), delimiter="\t"):
            by_photo[row["photo"]].append(row)
    paths, detector, found = multi30k.photo_paths(folder, []), loaded_detector(Settings.load(), owl.SPACE), {}
    for number, (name, verdicts) in enumerate(by_photo.items()):
        [(features, boxes, logits)] = detector.regions([detector.read(Path(paths[name]).read_bytes())])
        seen = evidence(features, boxes, logits)
        for row in verdicts:
            distances = np.abs(boxes - np.array(row["box"].split(), float)).sum(1)
            if distances[region := int(distances.argmin())] > _SAME_BOX:
                continue
            if owl.CLASSES[seen.classes[region]] == row["class"]:
                kind, inputs = ("BOX", seen.boxes[region - 1]) if region else ("WHOLE", seen.whole[0])
                found.setdefault(kind, []).append((number, inputs, int(row["class_right"])))
            if owl.ATTRIBUTES[seen.attributes[region]] == row["attribute"]:
                found.setdefault("ATTRIBUTE", []).append((number, seen.looks[region], int(row["attribute_right"])))
        if number % 3 == 0:
            found["BOX"] += ((number, inputs, 0) for inputs in _in_the_margin(detector, paths[name], number))
    return found


def _in_the_margin(detector: Owl, path: str, seed: int) -> list[np.ndarray]:
    """Products stand on a plain ground, which Multi30k lacks. A region of a margin round the photo shows nothing."""
    random, file = np.random.default_rng(seed), io.BytesIO()
    with Image.open(path) as photo:
        ImageOps.expand(photo.resize((200, 200)), 150, (int(random.integers(225, 256)),) * 3).save(file, "PNG")
    [(features, boxes, logits)] = detector.regions([detector.read(file.getvalue())])
    is_outside = ((boxes[1:, 2:] < 0.3) | (boxes[1:, :2] > 0.7)).any(1)
    return list(random.permutation(evidence(features, boxes, logits).boxes[is_outside])[:2])


def main(shared: Path) -> None:
    for kind, cases in judged(shared / "multi30k").items():
        photos, inputs, right = map(np.array, zip(*cases, strict=True))
        inputs, unseen = np.column_stack([inputs, np.ones(len(inputs))]), np.zeros(len(right))
        for fold in (photos % 5 == each for each in range(5)):
            unseen[fold] = 1 / (1 + np.exp(-inputs[fold] @ logistic_regression(inputs[~fold], right[~fold])))
        print(f"{kind}_WEIGHTS = {tuple(logistic_regression(inputs, right).round(2).tolist())}")
        print(f"  cross-validated: {reliability(unseen, right)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
