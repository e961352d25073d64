import gettext
import io
import os
import shutil
import subprocess

import pytest
from babel.messages.pofile import escape, read_po
from hypothesis import given, settings
from hypothesis import strategies as st
from translate.storage.pypo import pofile

from vlmt.formats import open_document
from vlmt_common.errors import VlmtError

HEADER = 'msgid ""\nmsgstr ""\n"Language: {}\\n"\n"Content-Type: text/plain; charset={}\\n"\n\n'
MESSAGES = """\
#. A note
#: a.py:1
#, python-format
msgid "%d dog"
msgid_plural "%d dogs"
msgstr[0] ""
msgstr[1] ""

#, fuzzy
#~ msgid "Old"
#~ msgstr "Alt"

#| msgid "Opened"
msgctxt "menu"
msgid ""
"Open "
"\\"it\\"\\n"
msgstr ""
msgid "Close"
msgstr   "Zu"
"""


def shout(segment):
    return segment.text.upper().replace("%D", "%d") + "ü"


def compiled(path):
    if not shutil.which("msgfmt") and not os.environ.get("CI"):
        pytest.skip("gettext's msgfmt is not installed")
    done = subprocess.run(["msgfmt", "-c", "--use-fuzzy", "-o", "-", path], capture_output=True)
    assert done.returncode == 0, done.stderr
    return gettext.GNUTranslations(io.BytesIO(done.stdout))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_empty_messages_are_filled_and_marked_and_all_else_stays(files, ending):
    header = HEADER.format("de", "UTF-8").replace("\n\n", '\n"Plural-Forms: nplurals=2; plural=n != 1;\\n"\n\n')
    written = files.written(files.open("a.po", (header + MESSAGES).replace("\n", ending), language="de"), shout)
    expected = (
        MESSAGES.replace("#, python", "#, fuzzy, python")
        .replace('[0] ""', '[0] "%d DOGü"')
        .replace('[1] ""', '[1] "%d DOGSü"')
        .replace("#| msgid", "#, fuzzy\n#| msgid")
        .replace('msgstr ""', 'msgstr "OPEN \\"IT\\"ü\\n"')
    )
    assert written.decode() == (header + expected).replace("\n", ending)
    assert compiled(files.output).pgettext("menu", 'Open "it"\n') == 'OPEN "IT"ü\n'


@pytest.mark.parametrize("header", ["", HEADER.format("", "CHARSET"), HEADER.format("de", "UTF-8")], ids=range(3))
@pytest.mark.parametrize(
    ("language", "forms", "one"), [("nl", 2, "DOG"), ("ro", 3, "DOG"), ("ar", 6, "DOG"), ("ja", 1, "DOGS")]
)
def test_each_language_gets_its_own_plural_forms(files, header, language, forms, one):
    written = files.written(files.open("a.pot", header + MESSAGES, language=language), shout).decode()
    catalogue = compiled(files.output)
    assert (written.count("msgstr["), catalogue.info()["language"]) == (forms, language)
    assert [catalogue.ngettext("%d dog", "%d dogs", n) for n in (1, 5)] == [f"%d {one}ü", "%d DOGSü"]
    assert catalogue.gettext("Close") == ("CLOSEü" if "Language: de" in header else "Zu")


def test_the_shared_catalogue_gains_the_charset_that_its_translations_need(shared, files):
    files.written(open_document(shared / "inputs/documents/messages.po", language="de"), shout)
    assert compiled(files.output).gettext("A cyclist rests.") == "A CYCLIST RESTS.ü"


def test_the_declared_charset_is_read_and_written(files):
    content = HEADER.format("fr", "ISO-8859-1") + 'msgid "café"\nmsgstr ""\n\nmsgid "egg"\nmsgstr ""\n'
    document = files.open("a.po", content.encode("latin-1"), language="fr")
    assert b'msgstr "Caf\xe9"' in files.written(document, lambda segment: {"café": "Café"}.get(segment.text, "œuf"))
    assert "'œ'" in files.failed[0].error


@pytest.mark.parametrize("content", ['msgid "a\nmsgstr ""', 'msgstr "a"', '"a"', 'msgid "a"\nmsgid "b"', 'msgid "a"'])
def test_a_broken_file_is_refused(files, content):
    with pytest.raises(VlmtError, match="msgfmt"):
        list(files.open("a.po", content).segments())


text = st.text(st.sampled_from('aé \\"\n\t#🐕'), max_size=8).map("a{}z".format)


@settings(derandomize=True)
@given(st.dictionaries(text, text, max_size=3))
def test_babel_reads_the_translations(files, pairs):
    content = "".join(f'msgid {escape(source)}\nmsgstr ""\n\n' for source in pairs)
    document = files.open("a.po", content, language="de")
    assert files.written(document, lambda segment: segment.text) == content.encode()
    catalogue = read_po(io.BytesIO(files.written(document, lambda segment: pairs[segment.text] + "!")))
    assert {each.id: each.string[:-1] for each in catalogue if each.id and each.fuzzy} == pairs


def catalogue(files, message, translate, language="de", header=None):
    header = HEADER.format(language, "UTF-8") if header is None else header
    files.written(files.open("a.po", header + message, language=language), translate)
    return compiled(files.output)


@pytest.mark.parametrize(
    ("flag", "source", "shown", "translation", "expected"),
    [
        ("c", "%s to %s", "%1$s to %2$s", "Nach %2$s: %1$s", "Nach %2$s: %1$s"),
        ("c", "%02d of %zu, 5%%", "%1$02d of %2$zu, 5%%", "%1$02d von %2$zu, 5%%", "%02d von %zu, 5%%"),
        ("php", "%d in %s", "%1$d in %2$s", "%d bei %s", "%d bei %s"),
        ("c", "%d per cent", "%d per cent", "%d % mehr", "%d %% mehr"),
        ("c", "%*d of %s", "%*d of %s", "%*d von %s", "%*d von %s"),
        ("python", "%(a)r in %(b)s", "%(a)r in %(b)s", "In %(b)s %(a)r", "In %(b)s %(a)r"),
        ("python", "%d in %s", "%d in %s", "In %s %d", None),
        ("c", "%d in %s", "%1$d in %2$s", "In %2$s", None),
        ("c", "%d in %s", "%1$d in %2$s", "%d in %2$s", None),
    ],
    ids=range(9),
)
def test_a_format_string_is_one_that_msgfmt_accepts_or_is_reported(files, flag, source, shown, translation, expected):
    message = f'#, {flag}-format\nmsgid "{source}"\nmsgstr ""\n'
    found = catalogue(files, message, lambda segment: {shown: translation}[segment.text])
    assert (found.gettext(source), len(files.failed)) == (expected or source, expected is None)


@pytest.mark.parametrize(
    ("language", "singular", "expected"),
    [
        ("de", "One file", ["One file", "%d files"]),
        ("fr", "One file", ["{#1:n} file", "%d files", "%d files"]),
        ("fr", "Last file", ["{#1:n} files", "%d files", "%d files"]),
        ("ru", "%d file", ["{#1:n} file", "{#2:n} files", "%d files"]),
        ("ro", "A file", ["A file", "{#2:n} files", "%d files"]),
    ],
)
def test_each_plural_form_is_translated_with_a_number_of_its_own(files, language, singular, expected):
    message = f'#, c-format\nmsgid "{singular}"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    english = HEADER.format("", "UTF-8").replace("\n\n", '\n"Plural-Forms: nplurals=2; plural=(n != 1);\\n"\n\n')
    found = catalogue(files, message, lambda segment: f"{segment.text}!", language, english)
    assert [each.text for each in files.back] == expected
    assert found.ngettext(singular, "%d files", 21).startswith("%d file")


@pytest.mark.parametrize(
    ("source", "label", "translation", "expected"),
    [
        ("&File", "File", "Datei", "&Datei"),
        ("Save &As...", "Save As...", "Speichern als...", "Speichern &als..."),
        ("E&xit", "Exit", "Been&den", "Been&den"),
        ("Cut && &paste %s", "Cut & paste %s", "%s kopieren & los", "%s ko&pieren && los"),
        ("Print Pre_view", "Print Preview", "Druckvorschau", "Druck_vorschau"),
        ("_Open...", "Open...", "打开...", "打开(_O)..."),
        *((each, each, "Nein", "Nein") for each in ("R&D", "Salt & oil", "Set file_name", "A&amp;B", "~5 kg", "a_b_c")),
    ],
)
def test_a_label_is_translated_without_its_accelerator_and_gets_one(files, source, label, translation, expected):
    found = catalogue(files, f'msgid "{source}"\nmsgstr ""\n', lambda segment: {label: translation}[segment.text])
    assert found.gettext(source) == expected


def test_escapes_are_read_and_written_again_and_credits_are_left(files):
    message = 'msgid "Ring\\a caf\\303\\251 \\033[1mnow\\x1b[0m"\nmsgstr ""\n\nmsgid "translator-credits"\nmsgstr ""\n'
    found = catalogue(files, message, lambda segment: segment.text.replace("now", "jetzt"))
    assert found.gettext("Ring\a café \x1b[1mnow\x1b[0m") == "Ring\a café \x1b[1mjetzt\x1b[0m"
    assert 'msgstr "Ring\\a caf\\303\\251 \\033[1mjetzt' in files.output.read_text()
    units = pofile.parsestring(files.output.read_bytes()).units[1:]
    assert [(each.isfuzzy(), bool(each.target)) for each in units] == [(True, True), (False, False)]


@pytest.mark.parametrize(
    ("declared", "language", "is_kept"),
    [
        *(("zh_CN", "zh-TW", False), ("zh_TW", "zh", False), ("pt_BR", "pt-PT", False), ("sr@latin", "sr", False)),
        *(("zh_CN", "zh-Hans", True), ("de_DE.UTF-8", "de", True), ("sr_RS@latin", "sr-Latn", True)),
    ],
)
def test_a_script_or_a_region_makes_another_language(files, declared, language, is_kept):
    document = files.open("a.po", HEADER.format(declared, "UTF-8") + 'msgid "a"\nmsgstr "b"\n', language=language)
    assert [each.translation for each in document.segments()] == ["b" if is_kept else None]


@pytest.mark.parametrize("lines", [1, 20_000])
def test_an_enormous_text_is_refused(files, lines):
    content = 'msgid ""\n' + f'"{"a" * (1_100_000 // lines)}"\n' * lines + 'msgstr ""\n'
    with pytest.raises(VlmtError, match="limit of 1,000,000"):
        list(files.open("a.po", content).segments())
