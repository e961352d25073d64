import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlmt.formats import open_captions
from vlmt_common.errors import VlmtError
from vlmt_common.text.cut import Cut
from vlmt_common.text.marks import PLACEHOLDER
from vlmt_common.text.markup import SLOT
from vlmt_translator.text.quantities import find_quantities
from vlmt_translator.text.words import LanguagePair

THEME = """\ufeff/*
 * Made by the "theme editor" {
 */
{
\t"cart" :{"title":"Your cart", // shown at "the top"
\t\t"items_one": " {{count}} item, ]",
\t\t"link": "See https://a.example/*b*/", "empty": "", "max": 1e3, "on": true, "none": null,
\t},
\t"@cart": {"description": "For translators"},
\t"steps": ["Wash", ["Dry"], {"last": "Fold\\nit"},],
}
""".replace("\n", "\r\n")


def test_only_the_values_change(files):
    document = files.open("en.default.json", THEME)
    assert [(each.place, each.has_id) for each in document.segments()] == [
        *(("cart.title", True), ("cart.items_one", True), ("cart.link", True)),
        *(("steps.0", False), ("steps.1.0", False), ("steps.2.last", False)),
    ]
    wanted = THEME.replace("Fold\\nit", "FOLD\\nIT")
    for text in ("Your cart", " item,", "See https://a.example/*b*/", "Wash", "Dry"):
        wanted = wanted.replace(text, text.upper())
    assert files.written(document).decode() == wanted


@pytest.mark.parametrize(
    ("content", "encoding", "written"),
    [
        (b'{"a": "Caf\\u00e9"}', None, b'{"a": "S\\u00fc\\u00df"}'),
        (b'{"a": "Tea \\u003c"}', None, '{"a": "Süß"}'.encode()),
        ('{"a": "Café"}'.encode("utf-16"), None, '{"a": "Süß"}'.encode("utf-16")),
        (b'{"\xe9": "Tea"}', "cp1252", b'{"\xe9": "S\\u00fc\\u00df"}'),
    ],
)
def test_a_file_keeps_its_way_of_writing_accents(files, content, encoding, written):
    assert files.written(files.open("a.json", content, encoding=encoding), lambda _: "Süß") == written


TEXTS = st.text(st.sampled_from('ab "\\/*,:[]{}\né😀'))
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
)


def capitals(value):
    if isinstance(value, dict):
        return {key: capitals(each) for key, each in value.items()}
    return [*map(capitals, value)] if isinstance(value, list) else value.upper() if isinstance(value, str) else value


@given(st.dictionaries(TEXTS, VALUES, max_size=3), st.sampled_from([None, 2]))
def test_any_messages_come_back_as_the_json_library_would_write_them(files, messages, indent):
    document = files.open("a.json", json.dumps(messages, indent=indent, ensure_ascii=False))
    assert files.written(document).decode() == json.dumps(capitals(messages), indent=indent, ensure_ascii=False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": "b"\n"c": "d"}', "not JSON.*line 2"),
        ('{"source": "a"}\n{"source": "b"}', r"name it \.jsonl"),
        ('[{"sku": "a", "source": "b"}]', "list of records"),
        ("[" * 100_000, "nested over 100 deep"),
        ('{"a": "' + '\\"' * 100_000, "not JSON"),
        ("{" + "/*" * 100_000, "not JSON"),
        (" " * 20_000_001, "over the limit"),
        ("", "not JSON"),
    ],
    ids=range(8),
)
def test_what_is_no_file_of_messages_is_refused(files, content, cause):
    with pytest.raises(VlmtError, match=cause):
        list(files.open("a.json", content).segments())


def test_half_a_character_fails_alone(files):
    document = files.open("a.json", '{"a": "x\\ud83d", "b": "y"}')
    assert files.written(document) == b'{"a": "x\\ud83d", "b": "Y"}'
    assert [bool(each.error) for each in document.segments()] == [True, False]


@pytest.mark.parametrize("suffix", ["xml", "zip", "yaml", "srt", "docx", "ts", "arb", "js", "properties", "CR2", "rst"])
def test_a_type_that_is_not_read_is_refused_by_name(tmp_path, suffix):
    (path := tmp_path / f"a.{suffix}").write_text("A dog runs.")
    with pytest.raises(VlmtError, match=rf"does not read \.{suffix.lower()} files"):
        open_captions(path)


@pytest.mark.parametrize("name", ["captions", "a.TXT", "train.lc.norm.tok.en", "dev.eng", "a.pt_BR", "a.src", "val.1"])
def test_the_names_of_a_corpus_are_plain_text(tmp_path, name):
    (path := tmp_path / name).write_text("A dog runs.")
    assert [row.source for row in open_captions(path).rows] == ["A dog runs."]


def test_a_nested_message_of_i18next_is_one_placeholder():
    nested = '$t(cart.items, {"count": {{n}} })'
    assert [each[0] for each in PLACEHOLDER.finditer(f"Pay for {nested} now.")] == [nested]


def test_the_singular_is_translated_with_a_count_of_one(files):
    messages = {"a_one": "{{count}} file", "a_other": "{{count}} files", "b": {"one": "See {{ count }} file"}}
    document = files.open("a.json", json.dumps(messages))
    counts = [[*find_quantities(each.text, LanguagePair("en", "fr"))] for each in document.segments()]
    assert [each.stand_in for [each] in counts] == ["1", "27", "1"]
    written = files.written(document, lambda segment: segment.text.replace("file", "fichier"))
    assert written.decode() == json.dumps(messages).replace("file", "fichier")


def test_a_numbered_tag_of_i18next_is_a_pair_of_inline_codes():
    cut = Cut("Read <0>the terms</0> first.")
    assert (SLOT.sub("|", cut.sentences[0]), cut.joined(cut.sentences)) == ("Read |the terms| first.", cut.text)
