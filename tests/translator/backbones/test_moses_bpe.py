import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlmt_common.errors import VlmtError
from vlmt_translator.backbones.moses_bpe import SPECIALS, Habits, MosesBpe, Side, read_codes


def codes(tmp_path, text, **options):
    (tmp_path / "codes").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_codes(tmp_path / "codes", **options)


@pytest.mark.parametrize(
    "text",
    [
        "#version: 0.2\nl o\nlo w</w>\n",
        "l o 90\nlo w</w> 80\n",
        "l o\nw </w>\nlo w</w>\n",
        "\ufeff#version: 0.2\r\nl o\r\n\r\nlo w</w> \r\n",
        "\u00a0 \u2028 99\nl o 90\nlo w</w> 80",
    ],
    ids=["subword-nmt", "fastBPE", "subword-nmt without a header", "saved on Windows", "odd white space"],
)
def test_every_form_of_codes_cuts_alike(tmp_path, text):
    assert codes(tmp_path, text).segment("low lows") == "low lo@@ w@@ s"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no BPE codes"),
        ("#version: 0.3\na b\n", "no BPE codes"),
        ("a b\n\nc\n", "Line 3"),
        ("a b c\n", "Line 1"),
        ("a b\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_other_files_are_refused(tmp_path, text, complaint):
    with pytest.raises(VlmtError, match=complaint):
        codes(tmp_path, text)


@pytest.mark.parametrize(
    "pieces", ["Tom &apos;s T @-@ shirt", "Tom 's T-shirt", "tom &apos;s t-shirt", "tom 's t @-@ shirt"]
)
def test_text_is_prepared_as_the_dictionary_shows_that_it_was_for_training(pieces):
    side = Side("en", [*SPECIALS, *pieces.split()], None)
    assert " ".join(side.pieces[token] for token in side.encode("Tom's T-shirt")) == pieces


LETTERS = "abäßZ"
WORD = st.text(LETTERS, min_size=1, max_size=8)


@given(st.lists(st.one_of(WORD, st.builds("{}-{}".format, WORD, WORD), st.builds('"{}"'.format, WORD)), max_size=6))
def test_decoding_undoes_encoding(tmp_path_factory, words):
    merges = codes(tmp_path_factory.getbasetemp(), "a b 2\nab a</w> 1\n")
    letters = [*LETTERS, *"@-&quot;", "ab", "aba"]
    side = Side("de", [*SPECIALS, *letters, *(f"{each}@@" for each in letters)], merges, Habits())
    tokeniser = MosesBpe(side, side)
    assert tokeniser.decode(tokeniser.encode_target(" ".join(words))) == " ".join(words)
