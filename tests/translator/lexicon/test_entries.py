import numpy as np
import pytest

from vlmt_common.lexicon.english import plural
from vlmt_common.lexicon.entries import load_lexicon, shipped_senses
from vlmt_common.senses import parse_sense
from vlmt_common.siglip.vectors import load_vectors, normalised, save_vectors
from vlmt_translator.lexicon import embeddings


def test_the_shipped_lexicon_is_whole():
    words = load_lexicon().words
    assert sum(map(len, words.values())) == len(shipped_senses())  # no sense hides another of the same name
    assert len([group for group in words.values() if not group[0].is_person]) >= 4000
    assert len([group for group in words.values() if sum(not sense.is_person for sense in group) > 1]) >= 600
    for sense in shipped_senses():
        assert sense.description, sense
        assert sense.nouns["de"].gender in ("m", "f", "n", "p"), sense
        assert sense.nouns["fr"].gender in ("m", "f", "mp", "fp"), sense
    assert all(sum(sense.sure for sense in group) <= 1 for group in words.values())


def test_every_sense_that_has_a_rival_has_its_embeddings_shipped():
    for file in embeddings.SOURCES:
        assert {embeddings.key(file, sense) for sense in load_lexicon().rival_senses()} == load_vectors(file).keys()


@pytest.mark.parametrize("seed", range(5))
def test_stored_vectors_keep_their_direction(tmp_path, seed):
    random = np.random.default_rng(seed)
    vectors = normalised(random.normal(0, 1, (seed * 7 + 1, 64)) + 20 * (np.arange(64) == 3))
    save_vectors(tmp_path / "v.npz", {f"é{number}": each for number, each in enumerate(vectors)})
    read = load_vectors(tmp_path / "v.npz")
    assert list(read) == [f"é{number}" for number in range(len(vectors))]
    assert (np.stack(list(read.values())) * vectors).sum(1) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize(
    "pair",
    [
        *("tank tanks", "box boxes", "puppy puppies", "key keys", "knife knives", "shelf shelves", "roof roofs"),
        *("tomato tomatoes", "piano pianos", "fireman firemen", "ottoman ottomans", "mouse mice"),
    ],
)
def test_english_plurals(pair):
    singular, expected = pair.split()
    assert plural(singular) == expected
    assert plural(f"old {singular} of note") == f"old {expected} of note"


def test_a_german_compound_has_the_gender_and_plural_of_its_last_part():
    noun = load_lexicon().noun("Zauberkoffer", "de")
    assert (noun.singular, noun.gender, noun.plural) == ("Zauberkoffer", "m", "Zauberkoffer")
    assert load_lexicon().noun("Mondschuh", "de").plural == "Mondschuhe"
    assert load_lexicon().noun("Xyzzy", "de") is None


def test_a_users_sense_joins_the_shipped_ones_or_replaces_one_of_its_name():
    added = (
        parse_sense({"word": "Colander", "de": "Durchschlag", "de_gender": "M", "tags": "sure"}),
        parse_sense({"word": "crane", "name": "paper crane", "de": "Papierkranich", "de_gender": "m"}),
    )
    words = load_lexicon(added).words
    assert [sense.nouns["de"].singular for sense in words["colander"]] == ["Durchschlag"]
    assert len(words["crane"]) == len(load_lexicon().words["crane"]) + 1
