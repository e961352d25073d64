import unicodedata

import pytest

from benchmarks import hard_text
from tests.tiny import tiny_t5, toy_record
from tests.translator.backbones import libraries
from vlmt.formats import MAX_ROW_CHARACTERS, read_lines
from vlmt_common.messages import PhotoRef, Row, SearchOptions
from vlmt_common.settings import Settings
from vlmt_translator.inference import rows
from vlmt_translator.inference.translator import Candidate, Translator
from vlmt_translator.models import catalog


def load(name, language="de", **changes):
    ref = catalog.resolve(Settings.load(), str(name), "en", language)
    return Translator.load(ref.model_copy(update=changes), "cpu", "float32")


def translate(translator, texts, **options):
    given = [Row(source=text) for text in texts]
    return rows.translate_rows(translator, given, [None] * len(given), SearchOptions(**options))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return load(tiny_t5(tmp_path_factory.mktemp("t5")), features=None)


@pytest.fixture(scope="module", params=["de", "fr"])
def real(request):
    return request.param, load("google-t5/t5-small", request.param)


def test_an_ordinary_caption_gets_the_models_own_result(tiny):
    options = SearchOptions(alternatives=2)
    best, *others = tiny.translate(["a dog runs."], [None], options)[0]
    found = translate(tiny, ["a dog runs."], alternatives=2)[0]
    assert (found.text, found.score) == (best.text, best.score)
    assert found.alternatives == tuple(each.text for each in others)
    assert ("truncated" in found.flags) == best.truncated


def test_a_rows_result_does_not_depend_on_its_neighbours(tiny):
    alone, together = translate(tiny, ["a dog runs."])[0], translate(tiny, ["a 🐕 cat", "a dog runs."])[1]
    assert (alone.text, alone.alternatives, alone.flags) == (together.text, (), together.flags)


@pytest.mark.parametrize("backbone", [tiny_t5, libraries.marian, libraries.fsmt])
def test_even_a_random_model_loses_nothing(backbone, tmp_path):
    backbone(tmp_path)
    kept = ["🐕", "Łukasz", "</s>", "<extra_id_0>", "https://example.com/~a", "4711", "Köter"]
    text = translate(load(tmp_path), [f"a {' cat '.join(kept[:-1])} is a dog."], glossary={"dog": "Köter"})[0].text
    assert [text.count(each) for each in kept] == [1] * len(kept)


def test_a_bad_row_keeps_its_place_and_a_bad_photo_is_flagged(tiny):
    given = [
        Row(source="a dog", error="Broken."),
        Row(source="a" * (MAX_ROW_CHARACTERS + 1)),
        Row(source="-", photo=PhotoRef(name="a.jpg")),
        Row(source="a cat"),
    ]
    photos = [None, None, "a.jpg is missing.", toy_record("cat")]
    broken, long, missing, ignored = rows.translate_rows(tiny, given, photos, SearchOptions())
    assert (broken.text, broken.score, broken.error) == ("", None, "Broken.")
    assert f"limit of {MAX_ROW_CHARACTERS:,}" in long.error
    assert (missing.text, missing.flags, missing.error) == ("-", ("photo_ignored",), "a.jpg is missing.")
    assert "photo_ignored" in ignored.flags
    assert ignored.text


@pytest.mark.slow
def test_the_shared_odd_lines(real, shared):
    language, translator = real
    lines = read_lines(shared / "inputs/odd-lines.txt")
    found = translate(translator, lines)
    texts = [each.text for each in found]
    assert texts[1:4] == lines[1:4]
    assert len(texts[4].splitlines()) == 1
    nouns = {"de": "Junge Mädchen Katze Mann Frau Vogel", "fr": "garçon fille chat homme femme oiseau"}[language]
    assert all(noun in texts[5] for noun in nouns.split())
    assert all(each in texts[6] for each in ("🐕", "Łukasz", "東京", {"de": "Hund", "fr": "chien"}[language]))
    assert not any(set(each.flags) - {"low_confidence"} for each in found)  # in French, its dog "flies away"


@pytest.mark.slow
def test_capitals_and_decomposed_accents_change_nothing(real):
    title, accents = "A dog runs on the beach", "A woman sits in a café."
    forms = [title, title.upper(), title.title(), accents, unicodedata.normalize("NFD", accents)]
    texts = [each.text for each in translate(real[1], forms)]
    assert texts == [texts[0]] * 3 + [texts[3]] * 2


@pytest.mark.slow
def test_a_real_model_keeps_markup_addresses_and_terms(real):
    language, translator = real
    text = "A <b>big</b> dog carries a Red Wing bag for $19. See https://example.com/a_b?x=1 or type </s> now."
    found = translate(translator, [text], glossary={"Red Wing": "Red Wing", "bag": "Sack"}, alternatives=2)[0]
    assert {"de": "Hund", "fr": "chien"}[language] in found.text
    assert found.alternatives
    for version in (found.text, *found.alternatives):
        assert all(each in version for each in ("<b>", "</b>", "Red Wing", "Sack", "19", ".com/a_b?x=1", "</s>"))


@pytest.mark.slow
def test_the_search_avoids_a_word(real):
    language, translator = real
    word = {"de": "Hund", "fr": "chien"}[language]
    found = translator.translate(["A dog runs."], [None], SearchOptions(alternatives=3), avoided=[word])[0]
    assert len(found) == 4
    assert not any(word in each.text.split() for each in found)


def test_an_offensive_translation_is_searched_for_again(tiny, monkeypatch):
    def search(sentences, photos, options, avoided=()):
        return [[Candidate("Ein Stock." if "Arschstock" in avoided else "Ein Arschstock.", -0.1, False, -0.1)]]

    monkeypatch.setattr(tiny, "translate", search)
    assert [(each.text, each.flags) for each in translate(tiny, ["a stick."])] == [("Ein Stock.", ())]


def test_confidence_does_not_depend_on_the_length_penalty(tiny):
    plain, other = (tiny.translate(["a dog"], [None], SearchOptions(beam=1, length_penalty=p))[0][0] for p in (1, 0))
    assert other.confidence == pytest.approx(plain.score)


@pytest.mark.parametrize("backbone", [tiny_t5, libraries.marian, libraries.fsmt])
def test_any_backbone_places_tags_round_words(backbone, tmp_path):
    backbone(tmp_path)
    text = translate(load(tmp_path), ["a <b>dog</b> runs."])[0].text
    assert [text.count(tag) for tag in ("<b>", "</b>", "<b></b>")] == [1, 1, 0]


@pytest.mark.slow
def test_a_real_model_puts_a_link_on_the_right_words(real):
    language, translator = real
    wanted = {"de": "[neuen Schuhe](/s)", "fr": "[nouveaux souliers](/s)"}[language]
    assert wanted in translate(translator, ["Our [new shoes](/s) are very warm."])[0].text


@pytest.mark.slow
def test_the_shared_hard_cases(shared):
    results = list(hard_text.translated(hard_text.read_cases(shared / "inputs/hard-text.jsonl"), "starter-en-{to}", {}))
    assert sum(each.verdict == "right" for each in results) >= 0.9 * len(results)


def test_a_fault_in_the_rules_costs_only_the_row_that_meets_it(tiny, monkeypatch):
    texts, whole = ["a dog runs.", "a cat runs.", "a man runs."], rows.added_offence
    expected = translate(tiny, texts)
    monkeypatch.setattr(rows, "added_offence", lambda text, *rest: {}[text] if "cat" in text else whole(text, *rest))
    first, failed, last = translate(tiny, texts)
    assert (first.text, last.text, failed.text) == (expected[0].text, expected[2].text, "")
    assert "report the fault" in failed.error
