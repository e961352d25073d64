from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from vlmt_common.compute.devices import cpu_flags, is_native
from vlmt_common.settings import Settings
from vlmt_common.store.space import DetectorSpec
from vlmt_extractor.detectors import describe
from vlmt_extractor.detectors.detr.colour import measure_colours
from vlmt_extractor.detectors.detr.detector import Detr, pool_boxes, pretrained_network
from vlmt_extractor.detectors.detr.int8 import Im2colConvolution, Int8Convolution
from vlmt_extractor.detectors.detr.space import CLASSES, COLOURS, input_size
from vlmt_extractor.service import extract, extract_with

SPACE = describe(DetectorSpec(name="detr"))
CAT, COFFEE, WOMAN = (
    (files("skimage") / "data" / n).read_bytes() for n in ("chelsea.png", "coffee.png", "astronaut.png")
)
needs_avx2 = pytest.mark.skipif("avx2" not in cpu_flags(), reason="this processor has no AVX2 instructions")
needs_vnni = pytest.mark.skipif(not is_native("int8"), reason="oneDNN's int8 convolutions need a CPU with VNNI")


@pytest.fixture(scope="module")
def cpu(tmp_path_factory):
    return Settings(home=tmp_path_factory.mktemp("home"), device="cpu")


@pytest.mark.slow
def test_it_finds_the_cat_with_a_box_around_it(cpu):
    (record,) = extract(cpu, SPACE, [CAT])
    assert (record.width, record.height, record.features.shape) == (451, 300, (36, 2048))
    assert (CLASSES[record.classes[0]], COLOURS[record.attributes[0]]) == ("cat", "brown")
    assert record.class_confidences[0] > 0.9
    assert (np.diff(record.class_confidences) <= 0).all()
    x0, y0, x1, y1 = record.boxes[0]
    assert x0 < 0.2 and y0 < 0.2 and x1 > 0.8 and y1 > 0.8


@pytest.mark.slow
def test_a_record_does_not_depend_on_its_batch_and_a_bad_file_fails_alone(cpu):
    coffee, bad, cat, woman = extract(cpu, SPACE, [COFFEE, b"<html>", CAT, WOMAN])
    assert [cat] == extract(cpu, SPACE, [CAT])
    assert "web page" in bad
    assert "cup" in [CLASSES[each] for each in coffee.above(0.5).classes]
    assert CLASSES[woman.classes[0]] == "person"


@pytest.mark.slow
def test_in_float32_it_equals_transformers_own_forward_pass():
    network = pretrained_network()
    assert tuple(network.config.id2label[index] for index in (1, 17, 90)) == (CLASSES[1], CLASSES[17], CLASSES[90])
    detector = Detr(pretrained_network(), 320, "cpu", "float32")
    picture = detector.read(COFFEE)
    (record,) = detector.detect([picture])
    scaled = (np.asarray(picture.image) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        expected = network(torch.tensor(scaled).float().permute(2, 0, 1)[None])
    confidences, classes = expected.logits[0].softmax(-1)[:, :-1].max(-1)
    best = confidences.argsort(descending=True)[:5]
    assert record.classes[:5].tolist() == classes[best].tolist()
    np.testing.assert_allclose(record.class_confidences[:5], confidences[best], atol=1e-3)
    centres, sides = expected.pred_boxes[0, best].chunk(2, -1)
    corners = torch.cat([centres - sides / 2, centres + sides / 2], -1).clamp(0, 1)
    np.testing.assert_allclose(record.boxes[:5], corners, atol=1e-3)


@needs_avx2
@pytest.mark.parametrize("kind", [Im2colConvolution, pytest.param(Int8Convolution, marks=needs_vnni)])
@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("relu", "added"), [(True, True), (True, False), (False, False)])
def test_an_int8_convolution_is_near_the_exact_one_at_any_size_and_scale(kind, kernel, stride, relu, added):
    torch.manual_seed(1)
    weight, bias = torch.randn(48, 32, kernel, kernel) * torch.rand(48, 1, 1, 1), torch.randn(48)
    weight[0] = 0
    shape = (stride, stride), (kernel // 2, kernel // 2)
    convolve = kind(weight, bias, *shape, relu)
    for height, width, scale in [(1, 1, 1), (7, 10, 300), (2, 31, 0.01), (4, 4, 0)]:
        cells = (torch.randn(1, 32, height, width).relu() * scale).contiguous(memory_format=torch.channels_last)
        exact = torch.conv2d(cells, weight, bias, *shape)
        shortcut = torch.randn_like(exact) if added else None
        exact = exact + shortcut if added else exact
        exact = exact.relu() if relu else exact
        torch.testing.assert_close(convolve(cells, shortcut), exact, rtol=0, atol=0.02 * exact.abs().max().item())


@needs_avx2
@pytest.mark.slow
def test_int8_finds_the_confident_regions_of_float32_with_nearly_the_same_features(cpu):
    narrow, exact = (
        extract_with(Detr.load(replace(cpu, precision=precision), SPACE), [CAT, COFFEE, WOMAN])
        for precision in ("int8", "float32")
    )
    assert narrow != exact
    for record, wanted in zip(narrow, (each.above(0.9) for each in exact), strict=True):
        overlap, same = box_iou(torch.from_numpy(wanted.boxes), torch.from_numpy(record.boxes)).max(1)
        assert overlap.min() > 0.9 and record.classes[same.numpy()].tolist() == wanted.classes.tolist()
        features = (torch.from_numpy(each).float() for each in (record.features[same.numpy()], wanted.features))
        assert torch.cosine_similarity(*features).min() > 0.995


@pytest.mark.cuda
def test_a_gpu_finds_what_a_cpu_does(cpu):
    photos = [CAT, COFFEE, CAT, WOMAN]
    found = extract_with(Detr.load(replace(cpu, device="cuda"), SPACE), photos)
    for record, expected in zip(found, extract(cpu, SPACE, photos), strict=True):
        wanted = expected.above(0.9)
        overlap = box_iou(torch.from_numpy(wanted.boxes), torch.from_numpy(record.boxes)).numpy()
        assert ((overlap > 0.9) & (wanted.classes[:, None] == record.classes)).any(1).all()


def test_the_default_signature_is_that_of_the_stores_and_models_in_use():
    assert SPACE.signature == "detr-e03dd5611161"


@pytest.mark.parametrize(
    ("photo", "seen"),
    [((4000, 3000), (384, 288)), ((224, 224), (320, 320)), ((64, 48), (128, 96)), ((9000, 1), (960, 32))],
)
def test_photos_are_scaled_to_one_area_but_never_blown_up(photo, seen):
    assert input_size(*photo, 320) == seen


def test_pooling_weighs_a_cell_by_how_much_of_it_the_box_covers():
    cells = torch.tensor([[[[1.0, 3.0], [5.0, 7.0]]]])
    boxes = torch.tensor([[[0, 0, 1, 1], [0, 0, 0.75, 0.5], [1, 1, 1, 1]]])
    assert pool_boxes(cells, boxes).flatten().tolist() == pytest.approx([4, 5 / 3, 7])


@pytest.mark.parametrize(
    ("rgb", "name"),
    {
        (10, 10, 10): "black",
        (245, 245, 245): "white",
        (128, 128, 128): "grey",
        (210, 20, 30): "red",
        (255, 140, 0): "orange",
        (250, 220, 30): "yellow",
        (40, 150, 50): "green",
        (30, 70, 200): "blue",
        (120, 40, 160): "purple",
        (255, 130, 190): "pink",
        (120, 75, 35): "brown",
    }.items(),
)
def test_the_attribute_is_the_colour_inside_the_box(rgb, name):
    pixels = torch.tensor((0, 200, 255), dtype=torch.uint8).repeat(1, 40, 60, 1)
    pixels[:, 20:, :30] = torch.tensor(rgb, dtype=torch.uint8)
    share, colour = measure_colours(pixels, torch.tensor([[[0, 0.5, 0.5, 1]]]))
    assert (COLOURS[colour.item()], share.item()) == (name, pytest.approx(1))
