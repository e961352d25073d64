import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from tests.tiny import french_t5
from vlmt.explanation import aligned_words


def explain(world, model, *arguments, text="a red <mask> runs here"):
    return world.json("explain", "--text", text, "--model", model, *arguments)


def test_the_weights_are_the_models_own_and_sum_to_one(world, seeing):
    found = explain(world, seeing, "--image", "0.jpg")
    weights = np.array(found["weights"])
    assert found["translation"] == "ein rot Hund läuft hier"
    assert " <mask>" in found["source"]
    assert [region["label"] for region in found["regions"]] == ["scene", "dog", "dog", "dog"]
    assert weights.shape == (len(found["target"]), len(found["source"]) + 4)
    assert weights.sum(1) == pytest.approx(1, abs=1e-3)
    assert found["region_share"] == pytest.approx(weights[:, -4:].sum() / weights.sum(), abs=1e-3)


def test_without_a_photo_no_attention_goes_to_regions(world, seeing, tmp_path):
    found = explain(world, seeing, "-o", tmp_path / "a.png")
    assert (found["regions"], found["region_share"]) == ([], 0)
    assert Image.open(tmp_path / "a.png").format == "PNG"


def test_the_picture_holds_the_photo(world, seeing, tmp_path):
    Image.new("RGB", (64, 48), "#00ff00").save(tmp_path / "0.png")
    explain(world, seeing, "--image", tmp_path / "0.png", "-o", tmp_path / "a.png")
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"))
    assert (pixels == (0, 255, 0)).all(-1).mean() > 0.1


def test_features_without_a_file_are_drawn_without_the_photo(world, seeing, tmp_path):
    result = world.run("explain", "--text", "a dog", "--image", "0", "--model", seeing, "-o", tmp_path / "a.pdf")
    assert "has no file here" in result.stderr and "went to 4 regions" in result.stdout
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_a_users_text_is_not_mathematics_or_markup(world, seeing, tmp_path):
    explain(world, seeing, "-o", tmp_path / "a.svg", text="a $\\oops{$ --> <b> \x07 犬 dog")
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--text", "12"), "no words"),
        (("--text", "dog " * 200), "over the limit"),
        (("--text", "a dog", "--image", "gone.jpg"), "gone.jpg"),
        (("--text", "a dog", "-o", "a.txt"), "does not name a picture"),
    ],
)
def test_mistakes_are_refused(world, seeing, arguments, message):
    assert message in world.run("explain", "--model", seeing, *arguments, code=2).stderr


def test_a_model_that_ignores_photos_is_not_shown_with_one(world, tmp_path):
    model = french_t5(tmp_path / "t5")
    result = world.run(
        "explain", "--text", "a dog", "--image", "0", "--model", model, "--from", "fr", "--to", "de", code=2
    )
    assert "ignores photos" in result.stderr


def test_the_photo_is_never_overwritten(world, seeing, tmp_path):
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "0.png")
    result = world.run("explain", "--text", "a dog", "--image", photo, "--model", seeing, "-o", photo, code=2)
    assert "is the file being read" in result.stderr


def test_pieces_are_aligned_with_the_words_as_typed_past_the_instruction_unknown_letters_and_hints():
    pieces = re.findall(r" ?[^ _]+", " to German: Zo <unk> sees a | crane = der Kran_ich | near <unk>_ód <unk>_. </s>")
    found = aligned_words("Zoë sees a crane near Łódź.", pieces, 2)
    assert {word.text: "".join(pieces[place] for place in word.pieces).replace(" ", "") for word in found} == {
        "Zoë": "Zo<unk>",
        "sees": "sees",
        "a": "a|",
        "crane": "crane=derKranich|",
        "near": "near",
        "Łódź.": "<unk>ód<unk>.",
    }
