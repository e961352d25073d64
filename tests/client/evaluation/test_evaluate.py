import pytest
from PIL import Image

from tests.tiny import tiny_t5
from vlmt import services

QUICK = ("--beam", 1, "--no-meteor")


@pytest.fixture
def captions(world, tmp_path):
    return world.write(tmp_path / "test.jsonl", [*world.rows, *(row | {"image": ""} for row in world.rows[:4])])


@pytest.fixture
def pairs(world, tmp_path):
    """Each sentence twice, with the photo of a dog and of a man."""
    rows = [pair for dog, man in zip(world.rows[:4], world.rows[4:8], strict=True) for pair in ((dog, man), (man, dog))]
    folder = tmp_path / "en-de"
    folder.mkdir()
    for name, lines in {
        "src.en": [row["source"].replace("dog", "<mask>").replace("man", "<mask>") for row, _ in rows],
        "correct.de": [row["target"] for row, _ in rows],
        "incorrect.de": [other["target"] for _, other in rows],
        "img.order": [row["image"] for row, _ in rows],
    }.items():
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    return folder


def test_a_model_that_looks_is_told_from_one_that_does_not(world, seeing, captions):
    report = world.json("evaluate", captions, "--model", seeing, "--against", world.backbone, *QUICK)
    ours, blind = report["models"]
    assert (report["rows"], report["rows_with_photo"]) == (40, 36)
    for kind in ("noun", "colour"):
        assert ours["trials"][kind]["right"]["value"] > 90 > 10 > ours["trials"][kind]["wrong"]["value"]
        assert ours["trials"][kind]["lead_over_none"]["low"] > 0
        assert blind["trials"][kind]["lead_over_wrong"]["value"] == 0
    assert list(ours["by_word"]) == ["dog", "man", "woman", "red", "blue"]
    assert [ours["quality"][scope]["rows"] for scope in ("all", "with_photo")] == [40, 36]
    assert blind["quality"]["all"]["minus_first_model"]["bleu"]["points"] < -50
    assert blind["quality"]["all"]["minus_first_model"]["bleu"]["p_value"] < 0.01
    assert blind["quality"]["all"]["right_minus"]["wrong"]["chrf"] == {"points": 0, "p_value": 1}


def test_scores_are_those_of_what_translate_writes(world, seeing, tmp_path):
    rows = [row | {"source": row["source"].replace("man", "<mask>")} for row in world.rows]
    file = world.write(tmp_path / "masked.jsonl", rows)
    world.run("translate", file, "--model", seeing, "--beam", 1, "-o", tmp_path / "out.txt")
    lines = (tmp_path / "out.txt").read_text(encoding="utf-8").splitlines()
    expected = services.score(lines, [row["target"] for row in rows], "de", meteor=False)
    [model] = world.json("evaluate", file, "--model", seeing, "--only", "scores", *QUICK)["models"]
    assert model["quality"]["all"]["scores"]["right"] == expected.model_dump()
    assert model["quality"]["all"]["right_minus"]["wrong"]["bleu"]["points"] > 10
    assert not model["trials"]


def test_no_input_is_translated_twice(world, seeing, captions, translated):
    world.run("evaluate", captions, "--model", seeing, "--model", world.backbone, *QUICK)
    assert len(translated) == len(set(translated))
    assert not any(photo for model, _, photo in translated if model != seeing)


def test_the_table_and_the_plot_show_every_measure(world, seeing, captions, tmp_path):
    odd = tiny_t5(tmp_path / r"$\oops$")
    result = world.run("evaluate", captions, "--model", seeing, "--against", odd, "--plot", tmp_path / "p.png", *QUICK)
    for words in ("All 40 rows", "The 36 rows with a photo", "right - wrong", "Hidden noun", "Hidden colour", "chrF"):
        assert words in result.stdout
    assert "ignores photos" in result.stderr
    assert Image.open(tmp_path / "p.png").width > 1000


def test_a_bad_row_or_photo_is_reported_and_the_rest_are_scored(world, seeing, tmp_path):
    rows = [*world.rows, {"source": "a dog"}, world.rows[0] | {"image": "gone.jpg"}]
    report = world.json("evaluate", world.write(tmp_path / "t.jsonl", rows), "--model", seeing, *QUICK, code=1)
    assert (report["rows"], report["rows_with_photo"]) == (37, 36)
    assert "Line 37" in report["errors"][0] and "gone.jpg" in report["errors"][1]


def test_a_file_without_photos_is_scored_once_and_says_what_is_missing(world, seeing, tmp_path):
    file = world.write(tmp_path / "t.jsonl", [row | {"image": ""} for row in world.rows])
    result = world.run("evaluate", file, "--model", seeing, "--plot", tmp_path / "p.svg", *QUICK)
    assert "right photo" not in result.stdout and "no photo" in result.stdout
    assert "No noun probes" in result.stderr and "No wrong-photo scores" in result.stderr


def test_a_language_without_word_lists_skips_the_probes(world, captions, tmp_path):
    romanian = tiny_t5(tmp_path / "t5")
    config = romanian / "config.json"
    config.write_text(config.read_text().replace("en_to_fr", "en_to_ro"))
    result = world.run("evaluate", captions, "--model", romanian, "--to", "ro", *QUICK)
    assert "not for en-ro" in result.stderr and "Hidden" not in result.stdout


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        ([{"source": "a", "target": "b", "image": "gone.jpg"}], (), "None of the 1 photos"),
        ([{"source": "a", "target": ""}], (), "No row has both"),
        ([{"source": "a", "target": "b"}] * 10_001, (), "over 10,000 rows"),
        ([{"source": "a", "target": "b"}], ("--only", "probes"), "No noun probes"),
        ([{"source": "a", "target": "b"}], ("--plot", "plot.doc"), "does not name a picture"),
        ([{"source": "a", "target": "b"}], ("--plot", "no/such/plot.png"), "cannot be written"),
    ],
)
def test_mistakes_are_refused_before_any_translation(world, seeing, tmp_path, translated, rows, arguments, message):
    file = world.write(tmp_path / "t.jsonl", rows)
    assert message in world.run("evaluate", file, "--model", seeing, *arguments, code=2).stderr
    assert not translated


def test_the_photo_decides_contrastive_pairs(world, seeing, pairs):
    ours, blind = world.json("evaluate", pairs, "--model", seeing, "--against", world.backbone)["models"]
    assert [ours["trials"]["contrastive"][name]["value"] for name in ("right", "wrong", "none")] == [100, 0, 50]
    assert [blind["trials"]["contrastive"][name]["value"] for name in ("right", "wrong", "none")] == [50, 50, 50]


def test_a_pair_without_its_photo_is_left_out(world, seeing, pairs, tmp_path):
    (pairs / "img.order").write_text((pairs / "img.order").read_text().replace("0.jpg", "gone.jpg") + "\n\n")
    result = world.run("evaluate", pairs, "--model", seeing, "--plot", tmp_path / "p.pdf", code=1)
    assert "in 7 trials" in result.stdout and "gone.jpg" in result.stderr


@pytest.mark.parametrize(
    ("text", "message"), [(None, "has no correct.de"), ("a\nb", "correct.de 2"), ("a\n\nb", "Line 2 of")]
)
def test_pairs_that_do_not_line_up_are_refused(world, seeing, pairs, text, message):
    (pairs / "correct.de").write_text(text) if text else (pairs / "correct.de").unlink()
    assert message in world.run("evaluate", pairs, "--model", seeing, code=2).stderr
