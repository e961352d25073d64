"""Review through its routes: what it shows is what the download has. The model is a stand-in that shouts."""

import csv
import io
import json
import random
import re
import shutil
import zipfile

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from tests.client.server.harness import captioned, workbook
from tests.client.server.test_documents import translated
from vlmt import Client, Translation, services
from vlmt.review import outputs
from vlmt.review.marks import Marks, check_codes
from vlmt.server.app import create_app
from vlmt.server.engine import Engine
from vlmt.server.registry import ModelRegistry
from vlmt_common.errors import VlmtError
from vlmt_common.settings import Settings
from vlmt_common.text.marks import PLACEHOLDER

CARE = "Machine wash cold."
WORDS = {"Purple": "Lila", "Violet": "Violett", "A green scarf.": "Ein grüner Schal.", "A scarf.": "Une Écharpe."}


def shout(text):
    return re.sub(rf"(?P<kept>{PLACEHOLDER.pattern})|[a-z]+", lambda m: m["kept"] or m[0].upper(), text, flags=re.X)


@pytest.fixture(autouse=True)
def sent(toy, monkeypatch):
    texts = []

    def translate(_settings, work, rows, photos):
        texts.extend(row.source for row in rows)
        flags = {"odd": "low_confidence", "lost": "lost_text", "zork": "unknown_word"}
        return [
            Translation(
                text=WORDS.get(row.source) or shout(row.source).replace("ZORK", "Quorzblatz"),
                score=None if "fails" in row.source else -0.1,
                error="It cannot be translated." if "fails" in row.source else None,
                flags=tuple(flag for word, flag in flags.items() if word in row.source),
            )
            for row in rows
        ]

    def resolve(*arguments, real=services.resolve_model):  # as the default models, it sees only where that can matter
        return real(*arguments).model_copy(update={"looks_up": True})

    monkeypatch.setattr(services, "translate", translate)
    monkeypatch.setattr(services, "resolve_model", resolve)
    return texts


def table(*rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


class Reviewed:
    def __init__(self, http, content, name="a.csv", encoding="utf-8", **fields):
        self.http, self.encoding = http, encoding
        content = content.encode(encoding) if isinstance(content, str) else content
        files = content if isinstance(content, list) else {"file": (name, content)}
        self.path = f"/documents/{http.post('/documents', files=files).raise_for_status().json()['id']}"
        translated(http, self.path, encoding=encoding, **fields)

    def page(self, **query):
        return self.http.get(f"{self.path}/rows", params=query).raise_for_status().json()

    def sources(self, **query):
        return [row["source"] for row in self.page(**query)["rows"]]

    def row(self, source):
        [row] = [row for row in self.page(limit=1000)["rows"] if row["source"] == source]
        return row

    def post(self, row, action="", **fields):
        row = self.row(row) if isinstance(row, str) else row
        return self.http.post(f"{self.path}/rows/{row['id']}{action}", json={"version": row["version"]} | fields)

    def save(self, row, translation):
        return self.post(row, translation=translation).raise_for_status().json()

    def download(self):
        """Writing the file must change nothing that review has shown."""
        shown = self.page(limit=1000)
        content = self.http.get(f"{self.path}/result").raise_for_status().content
        assert self.page(limit=1000) == shown
        return content.decode(self.encoding)


def test_the_second_of_two_people_is_told_the_firsts_text_and_may_then_replace_it(http):
    file = Reviewed(http, "A dog.\n", "a.txt")
    row = file.row("A dog.")
    first = file.save(row, "Ein Hund.")
    for action in ("", "/approve", "/revert"):
        refused = file.post(row, action, translation="Ein Köter.")
        assert (refused.status_code, "Ein Hund." in refused.json()["error"]) == (409, True)
    assert file.save(row, "Ein Hund.") == first  # sent again after a lost answer
    assert (file.download(), len(Client().history())) == ("Ein Hund.\n", 1)
    file.save(first, "Ein Köter.")
    assert file.download() == "Ein Köter.\n"


PO = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\n#, c-format\nmsgid "Hello %s"\nmsgstr ""\n'
XLIFF = (
    '<xliff version="1.2"><file source-language="en"><body><trans-unit id="a" maxwidth="12" size-unit="char">'
    "<source>A dog</source></trans-unit></body></file></xliff>"
)
BOLD = table(["source"], ["<p>A <b>big</b> dog.</p>"])
PLURAL = json.dumps({"a": "{n, plural, one {a dog} other {# dogs}}"})


@pytest.mark.parametrize(
    ("name", "content", "wrong", "reason", "right"),
    [
        ("a.csv", BOLD, "Ein großer Hund.", "lost the tag <b>", "Ein <b>großer</b> <i>Hund</i>."),
        ("a.csv", BOLD, "Ein <b>großer Hund.", "lost the tag </b>", "<b>Groß</b>."),
        ("a.csv", BOLD, "Ein </b>großer<b> Hund.", "out of order", "<b>Groß</b>."),
        ("a.csv", BOLD, "<b>Groß</b> <i>und</p>", "<i> without its other half", "<b>Groß</b>.<br>Ja."),
        ("a.csv", "source\nHello {name}\n", "Hallo {Name}", "lost the placeholder {name}", "{name}, hallo"),
        ("a.csv", "source\nHello\n", "Hallo {name}", "which its source lacks", "Hallo zu 50 %"),
        ("a.csv", "source\nA dog\n", "Ein Kutyő", "'ő', which the file's encoding", "Ein Köter"),
        ("a.csv", "source\nA dog\n", " ", "cannot be empty", "Hund"),
        ("a.csv", "source\nA dog\n", "", "cannot be empty", "Hund"),
        ("a.csv", "source\nA dog\n", "x" * 20_001, "over the limit of 20,000 characters", "Hund"),
        ("a.csv", "sku,source\n1,Shop > Hats\n", "Hüte, Mützen", "separates the items", "Hüte und Mützen"),
        ("a.html", '<p>See <a href="/x">this</a> now</p>', "Siehe", "lost the tag <a", 'Da <a href="/de">hier</a>'),
        ("a.md", "A **big** dog\n", "Ein Hund", "lost **", "Ein „**Groß**hund“"),
        ("a.po", PO, "Hallo %s %d", "directives", "Hallo, %s"),
        ("a.xlf", XLIFF, "Ein sehr großer Hund", "maxwidth", "Ein Hund"),
        ("en.json", PLURAL, "{n, plural, one {Hund}", "plural", "{n, plural, one {Hund} other {# Hunde}}"),
    ],
    ids=lambda value: value[:20],
)
def test_a_correction_that_the_file_cannot_take_is_refused_with_the_reason(http, name, content, wrong, reason, right):
    file = Reviewed(http, content, name, "cp1252" if name == "a.csv" else "utf-8")
    rows, before = file.page()["rows"], file.download()
    row = rows[-1]
    refused = file.post(row, translation=wrong)
    assert refused.status_code == 400
    assert reason in refused.json()["error"]
    assert (file.page()["rows"], file.download(), Client().history()) == (rows, before, [])
    assert file.save(row, right)["translation"] == right
    assert right in file.download()


def test_a_text_that_another_files_corrections_made_unfit_says_so_and_is_mended_a_sentence_at_a_time(http):
    old, new = Reviewed(http, "source\nA dog. A cat.\n", encoding="cp1252"), Reviewed(http, "A dog. A cat.", "b.txt")
    new.save("A dog.", "Kutyő.")
    new.save("A cat.", "Macskő.")
    assert (old.row("A dog.")["is_written"], "'ő'" in old.row("A dog.")["reason"]) == (False, True)
    assert old.download() == "source\nA dog. A cat.\n"
    assert (old.post("A dog.", translation="Őh.").status_code, old.save("A dog.", "Hund.")["is_written"]) == (
        400,
        False,
    )
    assert (old.save("A cat.", "Katze.")["is_written"], old.download()) == (True, "source\nHund. Katze.\n")


def test_revert_goes_back_a_step_at_a_time_to_the_models_text_and_flags(http):
    file = Reviewed(http, "An odd dog.\n", "a.txt")
    row = file.row("An odd dog.")
    assert file.post(row, "/approve").json()["how"] == "approved"
    file.save("An odd dog.", "Eins.")
    file.download()
    file.save("An odd dog.", "Zwei.")
    steps = [file.post("An odd dog.", "/revert").json() for _ in range(3)]
    assert [each["translation"] for each in steps] == ["Eins.", "AN ODD DOG.", "AN ODD DOG."]
    assert (steps[-1], file.download(), file.post(row, "/revert").status_code) == (row, "AN ODD DOG.\n", 400)


def test_reverting_what_no_model_has_seen_translates_it_and_leaves_the_rest_of_its_import(http, vlmt, sent, tmp_path):
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>'
    units = unit.format("A dog.", "Hund.") + unit.format("A cat.", "Katze.")
    (path := tmp_path / "a.tmx").write_text(f'<tmx version="1.4"><header srclang="en"/><body>{units}</body></tmx>')
    vlmt("memory", "import", path)
    file = Reviewed(http, "A dog. A cat.\n", "a.txt")
    assert sent == []
    assert file.post("A dog.", "/revert").json()["translation"] == "A DOG."
    assert file.download() == "A DOG. Katze.\n"


def test_a_correction_in_one_job_is_on_the_screen_and_in_the_download_of_another(http):
    link = 'See <a href="/{}">our guide</a> now.'.format
    one = Reviewed(http, table(["source"], [f"A dog. {CARE}"], [link("a")]))
    seen, unseen = (Reviewed(http, table(["source"], [CARE], [link("b")]), name) for name in ("b.csv", "c.csv"))
    seen.download()
    one.save(CARE, "Kalt.")
    one.save(link("a"), 'Siehe <a href="/a">hier</a>.')
    assert [row["translation"] for row in seen.page()["rows"]] == ["Kalt.", 'Siehe <a href="/b">hier</a>.']
    assert http.get(f"{unseen.path}/result").text == seen.download() != seen.download().replace("Kalt.", "")
    seen.post(CARE, "/revert")
    assert (one.row(CARE)["origin"], "Kalt." in one.download()) == ("model", False)


def test_places_that_a_correction_does_not_reach_are_shown_too(http):
    rows = [["sku", "source"], [1, "A dog. It is light."], [2, "A cat. It is light."]]
    both, one = Reviewed(http, table(*rows)), Reviewed(http, table(*rows[:2]))
    one.save("It is light.", "Er ist leicht.")
    row = both.row("It is light.")
    assert (row["translation"], row["other_texts"]) == ("Er ist leicht.", {"IT IS LIGHT.": 1})
    assert both.post(row, "/approve").json()["other_texts"] == {}
    assert both.download().count("Er ist leicht.") == 2


def test_a_value_that_gets_its_siblings_translation_changes_the_sibling_on_the_screen(http):
    paths = ["Shop > Purple", "Shop > Violet", "Sale > Violet"]
    file = Reviewed(http, table(["sku", "Category"], *enumerate(paths)), columns=["Category"])
    file.save("Purple", "Violett")
    assert (file.row("Violet")["translation"], file.download().count("Violett (Violet)")) == ("Violett (Violet)", 2)
    file.post("Purple", "/revert")
    assert (file.row("Violet")["translation"], "(" in file.download()) == ("Violett", False)


@pytest.mark.parametrize("seed", range(4))
def test_after_any_corrections_in_two_jobs_writing_the_files_changes_nothing_on_the_screen(http, monkeypatch, seed):
    monkeypatch.setattr(outputs, "_SAMPLE", 2)
    chance = random.Random(seed)
    sentences = [CARE, "It is light.", "An odd dog.", "A <b>big</b> cat.", "Salt &amp; pepper."]

    def catalogue():
        texts = (" ".join(chance.sample(sentences, chance.randint(1, 3))) for _ in range(14))
        tags = (", ".join(chance.sample(["Red", "Blue", "Pink"], 2)) for _ in range(14))
        return table(["sku", "Description", "Tags"], *zip(range(1, 15), texts, tags, strict=True))

    files = [
        Reviewed(http, catalogue(), encoding=each, columns=["Description", "Tags"]) for each in ("utf-8", "cp1252")
    ]
    for step in range(24):
        row = chance.choice((file := chance.choice(files)).page()["rows"])
        text = chance.choice(["Rot", "Blau", "ő", f"Neu {step}"]) + " <b>x</b>" * ("<b>" in row["source"])
        answer = file.post(row, chance.choice(["", "", "/approve", "/revert"]), translation=text)
        assert answer.status_code in (200, 400)
        if chance.random() < 0.3:
            chance.choice(files).download()
    for file in files:
        content = file.download()
        assert all(row["translation"] in content for row in file.page()["rows"] if row["is_written"])


@pytest.mark.parametrize("query", [{}, {"q": "ODD DOG"}, {"show": "open"}, {"flag": "low_confidence"}])
def test_paging_skips_no_row_after_corrections_a_download_and_a_restart(http, serve, query):
    file = Reviewed(http, "".join(f"An {'odd' if n % 3 else 'old'} dog {n}.\n" for n in range(12)), "a.txt")
    expected, order, seen, after = file.sources(**query), file.sources(), [], {}
    assert ["odd" in each for each in order] == [True] * 8 + [False] * 4
    while rows := file.page(limit=3, **query, **after)["rows"]:
        seen, after = seen + [row["source"] for row in rows], {"after": rows[-1]["id"]}
        for row in rows[:2]:
            file.save(row, "Hund.")
        file.download()
        file.http = serve() if len(seen) == 3 else file.http
    assert (seen, file.sources()) == (expected, order)
    assert file.sources(before=file.row(order[5])["id"], limit=3) == order[2:5]


def test_search_ignores_case_accents_spaces_and_tags_and_finds_a_sku_and_its_product(http):
    rows = [["hat", "Wool Hat", f"A scarf. {CARE}", "H-1"], ["hat", "", "", "0042-XL"]]
    rows += [["007", "Cr&egrave;me Cap", f"A green scarf. <b>Very</b> warm. {CARE}", "C-9"]]
    file = Reviewed(http, table(["Handle", "Title", "Body (HTML)", "Variant SKU"], *rows))
    for word in ("écharpe", "ECHARPE", "e\u0301charpe"):
        assert file.sources(q=word) == ["A scarf."]
    for word in ("GRÜN", "gruner  schal", "Schal ", "\u00a0schal"):
        assert file.sources(q=word) == ["A green scarf."]
    assert (file.sources(q="very warm"), file.sources(q="%"), file.sources(q="<b>")) == (["<b>Very</b> warm."], [], [])
    assert sorted(file.sources(q="0042-xl")) == ["A scarf.", CARE, "Wool Hat"]
    for word in ("c-9", "007", "creme"):
        [care] = [row for row in file.page(q=word)["rows"] if row["source"] == CARE]
        assert (care["product"], care["before"], care["places"]) == ("Crème Cap", "A green scarf. Very warm.", 2)


def test_rows_are_filtered_by_flag_and_column_and_what_is_left_is_counted(http):
    book = workbook(
        {"One": [["SKU", "Name", "Text"], ["a", "Odd Hat", "An odd dog. A lost cat."], ["b", "Cap", "Cap"]]}
    )
    file = Reviewed(http, book, "a.xlsx", columns=["Name", "Text"])
    assert file.page()["columns"] == ["Name", "Text"]
    assert (file.sources(column="name"), file.sources(flag="lost_text")) == (["Cap", "Odd Hat"], ["A lost cat."])
    assert [row["place"] for row in file.page(column="Text", q="cap")["rows"]] == ["One!C3"]
    assert (file.sources(language="de", show="flagged"), file.sources(language="fr")) == (file.sources()[:2], [])
    file.post("A lost cat.", "/approve")
    assert file.page()["progress"] == {"sentences": 4, "reviewed": 1, "to_check": 1, "flags": {"low_confidence": 1}}
    assert http.get(file.path).json()["flagged"] == 1
    file.post("An odd dog.", "/approve")
    assert http.get(file.path).json()["flagged"] == 0
    file.post("An odd dog.", "/revert")
    assert file.sources(show="reviewed") == ["A lost cat."]


def test_each_language_has_its_own_rows_and_corrections(toy, settings):
    french = shutil.copytree(settings.models / "toy", settings.models / "toy-fr") / "model.json"
    french.write_text(json.dumps(json.loads(french.read_bytes()) | {"target_language": "fr"}))
    engine = Engine(Settings.load(), ModelRegistry.of(Settings.load(), ["toy", "toy-fr"], []))
    with TestClient(create_app(engine, None), "http://localhost") as http:
        file = Reviewed(http, "A dog.\n", "a.txt", targets=["de", "fr"])
        file.save(*file.page(language="fr")["rows"], "Un chien.")
        assert [(row["language"], row["text"]) for row in file.page()["rows"]] == [
            ("de", "A DOG."),
            ("fr", "Un chien."),
        ]
        assert [file.page(language=each)["progress"]["reviewed"] for each in ("de", "fr")] == [0, 1]
        assert (file.download(), http.get(f"{file.path}/result?language=fr").text) == ("A DOG.\n", "Un chien.\n")


def test_a_sentence_whose_text_stays_untranslated_says_so_until_the_rest_is_written(http):
    file = Reviewed(http, "A dog. It fails.\n", "a.txt")
    assert (file.row("A dog.")["is_written"], file.download()) == (False, "A dog. It fails.\n")
    assert "no translation to approve" in file.post("It fails.", "/approve").json()["error"]
    file.save("It fails.", "Nein.")
    assert (file.row("A dog.")["is_written"], file.download()) == (True, "A DOG. Nein.\n")


@pytest.mark.parametrize("id", ["x", "de.0.9.00000000", "de.7.0.00000000", "fr.0.0.00000000", "de.0.0.00000000"])
def test_a_row_that_is_not_there_is_not_found(http, id):
    file = Reviewed(http, "A dog.\n", "a.txt")
    assert file.post({"id": id, "version": None}, translation="Hund.").status_code == 404


def test_a_row_has_marks_for_its_tags_and_names_its_doubtful_word(http):
    source = 'A <a href="/x?a=1&amp;b=2">zork</a> &amp; a <b>hat</b>&nbsp;&#10003;.'
    file = Reviewed(http, table(["source"], [f"<p>Look. {source} Buy it.</p>"]), encoding="cp1252")
    row = file.row(source)
    assert row["source_text"] == "A ‹a›zork‹/a› & a ‹b›hat‹/b›\u00a0✓."
    assert (row["doubtful"], row["before"], row["after"]) == (["Quorzblatz"], "Look.", "Buy it.")
    assert "lost the tag ‹/b›" in file.post(row, text="‹a›x‹/a› ‹b›y").json()["error"]
    assert file.post(row, text="‹b›Hut‹/b› & <3 ‹a›Ding‹/a› ✓").json()["text"] == "‹b›Hut‹/b› & <3 ‹a›Ding‹/a› ✓"
    assert '<b>Hut</b> &amp; &lt;3 <a href=""/x?a=1&amp;b=2"">Ding</a> &#10003;' in file.download()


def test_photos_captions_are_reviewed_across_their_files(http):
    photos = [("photos", (f"{n}.jpg", captioned("chelsea", f"A {n}. {CARE}"))) for n in ("cat", "dog")]
    file = Reviewed(http, photos)
    assert file.row("A dog.")["place"].startswith("dog.xmp, ")
    file.save("A dog.", "Ein Hund.")
    assert file.save(CARE, "Kalt.")["places"] == 2
    with zipfile.ZipFile(io.BytesIO(http.get(f"{file.path}/result").content)) as sidecars:
        assert (b"A CAT. Kalt." in sidecars.read("cat.xmp"), b"Ein Hund. Kalt." in sidecars.read("dog.xmp")) == (1, 1)


def test_an_alt_text_inside_a_corrected_sentence_is_not_said_to_be_saved(http):
    source = 'A <img src="a.png" alt="red hat"> dog.'
    file = Reviewed(http, table(["source"], [f"<p>{source}</p>"]))
    file.save("red hat", "roter Hut")
    assert "roter Hut" in file.row(source)["translation"]
    file.post(source, "/approve")
    assert "inside a tag" in file.post("red hat", translation="Mütze").json()["error"]


PIECES = [
    "<b>",
    "</b>",
    '<a href="x">',
    '<a href="y">',
    "</a>",
    "<br>",
    "**",
    "[x](y)",
    "&amp;",
    "‹b›",
    "{n}",
    " ",
    "é",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.booleans())
def test_marks_give_a_text_back_as_it_was_and_a_source_passes_as_its_own_translation(text, escaped):
    marks = Marks(text, text, escaped)
    assert marks.written(marks.translation) == text
    check_codes(text, text, escaped)
    if "{n}" in text:
        with pytest.raises(VlmtError):
            check_codes(text, text.replace("{n}", "{m}"), escaped)


def test_the_check_of_tags_and_placeholders_leaves_peoples_translations_alone(shared):
    with (shared / "text/train/tatoeba.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            check_codes(row["en"], row["de"] or row["fr"], False)
