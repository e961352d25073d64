import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlmt.formats import open_document
from vlmt_common.errors import VlmtError


def texts(files, content):
    return [segment.text for segment in files.open("a.html", content).segments()]


def test_the_shared_page_gives_its_prose_with_each_image(shared):
    assert [
        (each.place, each.text, each.photo) for each in open_document(shared / "inputs/documents/page.html").segments()
    ] == [
        ("line 3", "Our best photos", None),
        ("line 12, alt", "The astronaut smiles at the camera.", "photos/astronaut.png"),
        ("line 13", "An astronaut in an orange suit.", "photos/astronaut.png"),
        ("line 15, alt", "My cat looks at me", "photos/chelsea.png"),
        ("line 17", "The dog runs across the field and jumps over a fence.", None),
        ("line 19", "Run <code>print the file</code> now.", None),
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('<p>A <a href="x" title="Go">big\n dog</a> &amp; I', ['A <a href="x" title="Go">big dog</a> &amp; I']),
        ('<a href="x" title=Go>Home</a> | <a href="y"><b>Our shop</b></a>', ["Go", "Home", "Our shop"]),
        ("<li>One<ul><li>Two</ul>Three<li>&copy; 2024", ["One", "Two", "Three"]),
        ("<p translate=no>Acme<p>Yes<div class='x notranslate'><div>No</div>No</div>Yes", ["Yes", "Yes"]),
        ("<html translate=no><pre><b>no</b></pre><svg><text>no</text></svg><!-- no -->Yes", ["Yes"]),
        ("<kbd><b>Esc</b></kbd> ends <i translate=no>Red Dog</i>", ["<code>Esc</code> ends <code>Red Dog</code>"]),
        ("{% if a < b %}Hi {{ name }}{% else %}, you{% endif %}", ["Hi {{ name }}<x/>, you"]),
        ('<meta name=description content="A &quot;cap&quot;"><meta name=robots content=all>', ['A "cap"']),
        ("<input type=submit value=Send placeholder='Your name'><input name=a value=b>", ["Send", "Your name"]),
        ("\ufeff" + "<p>" + " " * 70_000 + "A long" + " " * 70_000 + "wait", ["A long wait"]),
    ],
    ids=range(10),
)
def test_what_is_a_segment(files, content, expected):
    assert texts(files, content) == expected
    files.written(files.open("a.html", content), lambda segment: f"{segment.text} X")
    assert [segment.translation for segment in files.back] == [f"{text} X" for text in expected]


def test_a_caption_before_its_image_and_a_sentence_round_one_get_it(files):
    page = "<figure><figcaption>A</figcaption><img src='data:,' data-src=a.jpg></figure>B<p>C <img src=c.jpg> D"
    page += "<p><img src=logo.svg alt=E>"
    assert [segment.photo for segment in files.open("a.html", page).segments()] == ["a.jpg", None, "c.jpg", None]


def test_a_translation_stays_text_in_the_pages_own_encoding(files):
    document = files.open("a.html", b"<meta charset=ISO-8859-1><img alt=cap title='hat'><p>caf\xe9 <b>x</b>")
    written = files.written(document, lambda segment: "ș\"'é <script> & <b>&euro;</b>")
    assert written.decode("cp1252") == (
        "<meta charset=ISO-8859-1>"
        """<img alt="&#537;&quot;'é &lt;script&gt; &amp; &lt;b&gt;&amp;euro;&lt;/b&gt;" """
        """title='&#537;"&#x27;é &lt;script&gt; &amp; &lt;b&gt;&amp;euro;&lt;/b&gt;'>"""
        """<p>&#537;"'é &lt;script&gt; &amp; <b>&euro;</b>"""
    )


@pytest.mark.parametrize("broken", ['<a href="u">Los <code>x</code>', '<a href="u">Los</a>'])
def test_a_translation_that_loses_a_tag_or_code_fails_alone(files, broken):
    document = files.open("a.html", '<p>Go <a href="u">on</a> <kbd>x</kbd><p>b')
    written = files.written(document, lambda segment: "B" if segment.text == "b" else broken)
    assert (written, len(files.failed)) == (b'<p>Go <a href="u">on</a> <kbd>x</kbd><p>B', 1)


def test_deep_nesting_is_read_and_an_endless_tag_is_refused(files):
    assert len(texts(files, "<div>" * 3000 + "<b>" * 500 + "dog" + "</b>" * 500)) == 1
    with pytest.raises(VlmtError, match="not readable HTML"):
        texts(files, f"&#{'9' * 5000};")
    with pytest.raises(VlmtError, match="limit of 10,000,000"):
        texts(files, "<script>" + "a" * 21_000_000)


FRAGMENTS = [
    *("dog", " a dog ", "\r\n", "<p>", "</p>", "<b>", "</b>", "<br/>", "<li>", "</div>", "<div id=cat>", "&amp;", "é"),
    *("<a href='{{ cat }}'>", "</a>", '<img src="cat.jpg" alt="dog">', "<code>cat</code>", "<!-- cat -->", "{{ cat }}"),
    *("<script>cat<p></script>", "<figure>", "</figure>", "<i translate=no>cat</i>", "{% cat %}", "<pre>cat</pre>"),
]


@settings(derandomize=True)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=15).map("".join), st.sampled_from(["utf-8", "utf-16"]))
def test_all_prose_changes_and_nothing_else(files, page, encoding):
    document = files.open("a.html", page.encode(encoding))
    assert files.written(document, lambda segment: segment.text) == page.encode(encoding)
    written = files.written(document, lambda segment: segment.text.replace("dog", "Hund")).decode(encoding)
    assert (re.sub(r"\s+", " ", written), files.failed) == (re.sub(r"\s+", " ", page).replace("dog", "Hund"), [])
    for segment in document.segments():
        assert "cat" not in re.sub(r"<code>.*?</code>|<.*?>|\{\{.*?\}\}", "", segment.text)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (
            '<html lang=en-US xml:lang="en"><meta content="en_US" property="og:locale"><p lang="fr">a<p lang="en">b',
            '<html lang=de xml:lang="de"><meta content="de_DE" property="og:locale"><p lang="fr">A<p lang="de">B',
        ),
        (
            '<optgroup label="Dark"><option>Jet  "black"<option value=g label=Green>Green</select>',
            '<optgroup label="DARK"><option value="Jet &quot;black&quot;">JET "BLACK"<option value=g '
            'label="GREEN">GREEN</select>',
        ),
        ("<button><mat-icon>add</mat-icon> New</button>", "<button><mat-icon>add</mat-icon> NEW</button>"),
        ("<p>Go <i class='material-icons'>home</i> now", "<p>GO <i class='material-icons'>home</i> NOW"),
        (
            "<div translate=no>a<p translate=yes>b<i>c</i></p>d</div>e",
            "<div translate=no>a<p translate=yes>B<i>C</i></p>d</div>E",
        ),
        (
            "<?php if ($a > 1) { ?>Hi <?= $b->c ?> there<?php } ?>",
            "<?php if ($a > 1) { ?>HI <?= $b->c ?> THERE<?php } ?>",
        ),
        ('<!-- <meta charset="latin1"> --><p>café', '<!-- <meta charset="latin1"> --><p>CAFÉ'),
    ],
    ids=range(7),
)
def test_a_page_still_works_in_its_new_language(files, page, expected):
    assert files.shouted("a.html", page, language="de") == expected


def test_a_button_or_a_comment_ends_no_sentence(files):
    page = "<p>Press <button>Save</button> in <!-- a -->5<!-- b --> days<p><button>Yes</button> <label>No</label>"
    assert texts(files, page) == ["Press <button>Save</button> in <!-- -->5<!-- --> days", "Yes", "No"]


def test_a_srcset_names_a_photo(files):
    page = "<figure><picture><source srcset=a.webp><img srcset='a,1.jpg 1x, b.jpg 2x'></picture><figcaption>A</figure>"
    assert [each.photo for each in files.open("a.html", page).segments()] == ["a,1.jpg"]


@pytest.mark.parametrize(
    ("start", "part", "times", "limit"),
    [("<p>", "dog ", 300_000, "1,000,000"), ("<img src='", "a", 10_000_001, "10,000,000")],
)
def test_the_limits_hold_exactly(files, start, part, times, limit):
    with pytest.raises(VlmtError, match=f"limit of {limit}"):
        texts(files, f"{start}{part * times}'>")
