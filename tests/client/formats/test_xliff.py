from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from translate.storage.xliff import xlifffile

from vlmt.formats import open_document
from vlmt.formats.survey import check_source_language, named_source_language
from vlmt_common.errors import VlmtError

REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


def version_1(units, language=' target-language="de"'):
    return f'<xliff version="1.2"><file original="p"{language}><body>{units}</body></file></xliff>'


def test_an_empty_target_is_filled_and_a_written_one_kept(shared, files):
    path = shared / "inputs/documents/messages.xlf"
    expected = path.read_text().replace("<target/>", f"<target {REVIEW}>A CYCLIST RESTS.</target>")
    assert files.written(open_document(path, language="de")) == expected.encode()
    assert [each.translation for each in files.back] == ["A CYCLIST RESTS.", "Ein rotes Kleid für die Hochzeit."]


def test_a_copy_for_another_language_keeps_none_of_the_old_targets(shared, files):
    document = open_document(shared / "inputs/documents/messages.xlf", language="fr")
    written = files.written(document, lambda segment: "Repos." if "rests" in segment.text else None).decode()
    assert 'target-language="fr"' in written and "Kleid" not in written and "'de'" in document.warnings[0]
    assert [each.translation for each in files.back] == ["Repos.", None]


def test_version_2_with_a_prefix_and_no_language(files):
    content = (
        '<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"><x:file id="f">'
        '<x:unit id="1"><x:segment state="initial">\r\n  <x:source>a <x:pc id="1" type="fmt">b</x:pc> </x:source>\r\n'
        "</x:segment><x:ignorable><x:source>c</x:source></x:ignorable></x:unit>"
        '<x:unit id="2" translate="no"><x:segment><x:source>d</x:source></x:segment></x:unit></x:file></x:xliff>'
    )
    written = files.written(files.open("a.xlf", content, language="German"), lambda _: '<x:pc id="1">B</x:pc> & A')
    target = '\r\n  <x:target><x:pc id="1" type="fmt">B</x:pc> &amp; A </x:target>'
    assert written.decode() == (
        content.replace('"en"', '"en" trgLang="de"')
        .replace('"initial"', '"translated" subState="vlmt:needs-review"')
        .replace(" </x:source>", f" </x:source>{target}")
    )


@pytest.mark.parametrize(
    ("unit", "text", "translation"),
    [
        ("<source><![CDATA[a <b>b</b>]]> &amp; c</source>", "a <b>b</b> & c", None),
        (
            '<source>a <bpt id="1">&lt;b></bpt>b<ept id="1">&lt;/b></ept></source>',
            'a <bpt id="1"/>b<ept id="1"/>',
            None,
        ),
        ('<source>a &lt; <x id="N" equiv-text="{{ n > 1 }}"/></source>', 'a &lt; <x id="N"/>', None),
        ('<source>a</source><target state="new">a</target>', "a", None),
        ('<source>a</source><target state="new">b</target>', "a", "b"),
        ("<source>a</source><alt-trans><target>b</target></alt-trans>", "a", None),
        (
            '<source>a</source><seg-source><mrk mid="1">a</mrk></seg-source><target><mrk mid="1"/></target>',
            '<mrk id="1">a</mrk>',
            None,
        ),
    ],
    ids=range(7),
)
def test_what_a_unit_gives(files, unit, text, translation):
    document = files.open("a.xliff", version_1(f'<trans-unit id="1">{unit}</trans-unit>'), language="de-AT")
    assert [(each.text, each.translation) for each in document.segments()] == [(text, translation)]
    files.written(document, lambda segment: f"{segment.text} X")
    assert files.back[0].translation == (translation or f"{text} X")


@pytest.mark.parametrize("broken", ["B", '</g>B<g id="1">'])
def test_a_translation_with_broken_tags_leaves_its_target_empty(files, broken):
    content = version_1('<trans-unit id="1"><source>a <g id="1">b</g></source></trans-unit>')
    assert files.written(files.open("a.xlf", content, language="de"), lambda _: broken) == content.encode()
    assert "inline tags" in files.failed[0].error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<html/>", "not XLIFF"),
        ("", "not well-formed"),
        (version_1("<trans-unit><source>a & b"), "not well-formed.*line 1"),
        ('<!DOCTYPE x [<!ENTITY a "b">]>' + version_1(""), "entities"),
        (version_1("<group>" * 200), "100 deep"),
    ],
    ids=range(5),
)
def test_a_file_that_is_not_read_gives_its_cause(files, content, cause):
    with pytest.raises(VlmtError, match=cause):
        list(files.open("a.xlf", content).segments())


text = st.text(st.sampled_from("aé ș<>&\"'\n🐕]"), max_size=8).map("a{}z".format)


@settings(derandomize=True)
@given(st.lists(st.tuples(text, text), max_size=3), st.sampled_from(["utf-8", "utf-16", "iso-8859-1"]))
def test_an_xml_parser_reads_the_translations(files, pairs, encoding):
    units = "".join(
        f'<trans-unit id="{n}"><source>{escape(pair[0])}</source></trans-unit>\r\n' for n, pair in enumerate(pairs)
    )
    content = f'<?xml version="1.0" encoding="{encoding}"?>{version_1(units)}'.encode(encoding, "xmlcharrefreplace")
    document = files.open("a.xlf", content, language="de")
    assert files.written(document, lambda segment: segment.text) == content
    translations = (f"{target}!" for _, target in pairs)
    root = ElementTree.fromstring(files.written(document, lambda _: next(translations)))
    assert [(unit[0].text, unit[1].text[:-1]) for unit in root.iter("trans-unit")] == pairs


@pytest.mark.parametrize(
    ("attributes", "unit", "expected"),
    [
        ("", "<source><![CDATA[a <b>b</b>]]></source><target><![CDATA[a <b>b</b>]]></target>", "A <b>B</b>"),
        ("", '<source>a</source><target state="translated">a</target>', "a"),
        ('approved="yes"', "<source>a</source><target>a</target>", "a"),
        ("", '<source>a <ph id="1">{b}</ph></source><target><ph id="1">{b}</ph></target>', "A {b}"),
        ("", '<source><ph id="1">{b}</ph></source>', None),
        (
            "",
            '<source>a b</source><seg-source><mrk mtype="seg" mid="1">a</mrk> <mrk mtype="seg" mid="2">b</mrk>'
            '</seg-source><target><mrk mtype="seg" mid="1">eins</mrk><mrk mtype="seg" mid="2"/></target>',
            "eins B",
        ),
    ],
    ids=range(6),
)
def test_a_target_that_nobody_has_written_is_filled(files, attributes, unit, expected):
    content = version_1(f'<trans-unit id="1" {attributes}>{unit}</trans-unit>')
    content = content.replace("<xliff", '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2"')
    written = files.shouted("a.xlf", content, language="de")
    assert xlifffile.parsestring(written.encode()).units[0].target == expected


@pytest.mark.parametrize(
    ("limit", "fits"),
    [
        ('maxwidth="4" size-unit="char"', True),
        ('maxwidth="3"', False),
        ('maxbytes="4"', False),
        ('maxwidth="1" size-unit="em"', True),
    ],
)
def test_a_translation_over_its_units_limit_is_reported(files, limit, fits):
    content = version_1(f'<group {limit}><trans-unit id="1"><source>big</source></trans-unit></group>')
    files.written(files.open("a.xlf", content, language="de"), lambda _: "groß")
    assert (files.back[0].translation, len(files.failed)) == (("groß", 0) if fits else (None, 1))


def test_a_file_is_translated_only_from_the_language_that_it_names(files):
    german = files.open("a.xlf", version_1("", ' source-language="de-DE"'))
    french = files.open("b.xlf", '<xliff version="2.0" srcLang="fr"><file id="f"/></xliff>')
    paths = [str(each.file.path) for each in (german, french)]
    assert [named_source_language(each, None) for each in (paths[:1], paths[1:], paths)] == ["de", "fr", None]
    check_source_language(german, "de")
    with pytest.raises(VlmtError, match="in 'de-DE', and the model reads 'en'"):
        check_source_language(german, "en")
