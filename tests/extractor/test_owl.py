import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from torchvision.ops import box_iou

from vlmt_common import owl, siglip
from vlmt_common.owl.labels import COLOURS, FITS, GROUPS
from vlmt_common.siglip.vectors import load_vectors
from vlmt_extractor.detectors.owl import detector
from vlmt_extractor.detectors.owl.network import OwlVit
from vlmt_extractor.detectors.siglip.network import VisionTower
from vlmt_extractor.service import extract

NAMES = ("chelsea.png", "coffee.png", "astronaut.png")
PHOTOS = [Path(skimage.data.data_dir, name).read_bytes() for name in NAMES]
TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}


def test_the_labels_name_the_store_and_have_their_embeddings():
    assert owl.SPACE.signature == "owl-57105fa63f10"
    assert list(load_vectors(detector.QUERIES)) == list(owl.CLASSES)
    assert {group for group, _ in FITS} == set(GROUPS.values())
    assert not {(group, colour) for group in ("person", "people", "body") for colour in COLOURS} & FITS


def test_a_boxs_feature_is_siglips_own_pooling_of_the_patches_under_it():
    from transformers import SiglipVisionConfig, SiglipVisionModel

    torch.manual_seed(0)
    network = SiglipVisionModel(SiglipVisionConfig(image_size=64, **TINY)).eval().requires_grad_(False)
    torch.nn.init.normal_(network.head.attention.in_proj_bias)
    pixels = torch.randint(0, 256, (1, 64, 64, 3), dtype=torch.uint8)
    found = network(pixel_values=(pixels / 127.5 - 1).permute(0, 3, 1, 2))
    expected = torch.cat([found.pooler_output, network.head(found.last_hidden_state[:, [2, 3, 6, 7]])])
    ours = VisionTower(network, torch.device("cpu"), "float32")(
        pixels, torch.tensor([[[0, 0, 1, 1], [0.5, 0, 1, 0.5]]])
    )
    torch.testing.assert_close(ours[0], torch.nn.functional.normalize(expected), atol=1e-5, rtol=1e-4)


def test_boxes_and_logits_are_those_of_transformers():
    from transformers import OwlViTConfig, OwlViTForObjectDetection

    torch.manual_seed(0)
    network = OwlViTForObjectDetection(OwlViTConfig(text_config=TINY, vision_config=TINY, projection_dim=32)).eval()
    for name, weight in network.named_parameters():
        torch.nn.init.normal_(weight, float("norm" in name and "weight" in name), 0.05)
    pixels = torch.randint(0, 256, (1, owl.SIZE, owl.SIZE, 3), dtype=torch.uint8)
    images = (pixels / 255 - torch.tensor([0.48145466, 0.4578275, 0.40821073])) / torch.tensor(
        [0.26862954, 0.26130258, 0.27577711]
    )
    theirs = network(torch.randint(1, 99, (3, 5)), images.permute(0, 3, 1, 2), interpolate_pos_encoding=True)
    boxes, logits = OwlVit(network, theirs.text_embeds[0].detach(), torch.device("cpu"), "float32")(pixels)
    centres, sides = theirs.pred_boxes.chunk(2, -1)
    torch.testing.assert_close(boxes, torch.cat([centres - sides / 2, centres + sides / 2], -1).clamp(0, 1))
    torch.testing.assert_close(logits, theirs.logits, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_a_plain_ingest_gives_36_distinct_regions_with_real_labels(vlmt, tmp_path):
    (tmp_path / "cat.png").write_bytes(PHOTOS[0])
    vlmt("ingest", tmp_path / "cat.png")
    whole, *boxed = json.loads(vlmt("store", "show", "cat.png", "--json").stdout)["regions"]
    assert (len(boxed), whole["box"], whole["class"]) == (35, [0, 0, 1, 1], "cat") and 0.5 < whole["confidence"] < 1
    confidences = [each["confidence"] for each in boxed]
    assert confidences == sorted(confidences, reverse=True) and len(set(confidences)) > 20
    assert {"eye", "nose"} <= {each["class"] for each in boxed} and all(each["attribute"] for each in boxed)
    boxes = torch.tensor([each["box"] for each in boxed])
    assert box_iou(boxes, boxes).fill_diagonal_(0).max() < 0.51


@pytest.mark.slow
def test_the_first_region_is_the_siglip_detectors_and_no_photo_depends_on_another(settings):
    records = extract(settings, owl.SPACE, [PHOTOS[0], b"<html>", *PHOTOS[1:]])
    assert "web page" in records.pop(1)
    assert extract(settings, owl.SPACE, PHOTOS[1:2]) == records[1:2]
    for ours, whole in zip(records, extract(settings, siglip.SPACE, PHOTOS), strict=True):
        assert np.float32(ours.features[0]) @ np.float32(whole.features[0]) > 0.99


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_narrower_precision_keeps_the_confident_boxes(settings, device):
    exact = extract(replace(settings, device="cpu", precision="float32"), owl.SPACE, PHOTOS)
    pairs = zip(exact, extract(replace(settings, device=device), owl.SPACE, PHOTOS), strict=True)
    boxes = ((torch.from_numpy(one.above(0.9).boxes[1:]), torch.from_numpy(other.boxes)) for one, other in pairs)
    overlaps = torch.cat([box_iou(*each).amax(1) for each in boxes])
    # Of two boxes that score alike and overlap by half, rounding decides which is kept.
    assert overlaps.min() > 0.45 and overlaps.median() > 0.9
