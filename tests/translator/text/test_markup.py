import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyicumessageformat import Parser

from tests.translator.text.fakes import Model, answering, by_dictionary, seen
from vlmt_common.text.markup import Markup

WORDS = {"bought": "gekauft", "new": "neuen", "hat": "Hut", "wooden": "Holztisch", "table": "Holztisch"}
HAT = {"She bought a new hat.": "Sie hat einen neuen Hut gekauft."}


def aligning(answers=HAT, **settings):
    return answering(answers, aligner=by_dictionary(WORDS), **settings)


def filled(document, translate):
    texts = [translate(text) for text in document.texts]
    return document.filled(texts[0], texts)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('<a title="a > b">dog</a>  and\n cat ', '<a title="A &gt; B">DOG</a>  AND CAT '),
        ("fish &amp; chips &lt;b&gt;", "FISH &amp; CHIPS &lt;B&gt;"),
        ("a < b<!-- note --> c", "A &lt; B<!-- note --> C"),
        ("<script>if (a<b) x()</script>\r\ndog", "<script>if (a<b) x()</script>\r\nDOG"),
        (
            '<i translate="no">a<i>b</i>c</i>d<img translate="no">e',
            '<i translate="no">a<i>b</i>c</i>D<img translate="no">E',
        ),
        ("<!DOCTYPE html><p>&nbsp;12<br/>dog", "<!DOCTYPE html><p>&nbsp;12<br/>DOG"),
        ('<img data-x="alt=a" ALT=dog src=b.jpg>', '<img data-x="alt=a" ALT="DOG" src=b.jpg>'),
        ("<math><mi>x</mi></math> of <var>n</var> dogs", "<math><mi>x</mi></math> OF <var>n</var> DOGS"),
        ("<![word[ a ]]>dog", "<![word[ a ]]>DOG"),
    ],
)
def test_only_the_text_of_html_changes(source, expected):
    document = Markup(source, is_html=True)
    assert filled(document, str.upper) == expected


PIECES = [*"<>/!?[]()*_-&#;='\" \n\ra1é\ufdd0", "<p>", "</p>", "<b>", "</b>", "<code>", "<!--", "<![", "&amp;", " alt="]
MARKUP = st.lists(st.sampled_from([*PIECES, "<br>", "](/a)", "![", "dog ", "<img"])).map("".join)


@given(MARKUP)
def test_any_html_is_read_and_a_translation_adds_no_tag(source):
    document = Markup(source, is_html=True)
    assert "<u>" not in filled(document, "{}<u>".format)


@given(MARKUP)
def test_any_text_comes_out_of_its_markup_as_it_went_in(source):
    document = Markup(source)
    assert filled(document, str) == source


@given(MARKUP, st.booleans())
def test_every_tag_survives_a_model_that_reverses_the_words(source, html):
    model = Model(lambda text: " ".join(text.split()[::-1]), to="de", aligner=by_dictionary({}), html=html)
    document = Markup(source, html)
    outside = filled(document, str)
    assert [model(source).count(tag) for tag in ("<b>", "</b>")] == [outside.count(tag) for tag in ("<b>", "</b>")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She <i>bought</i> a new hat.", "Sie hat einen neuen Hut <i>gekauft</i>."),
        ("She bought a <b>new <i>hat</i></b>.", "Sie hat einen <b>neuen <i>Hut</i></b> gekauft."),
        ("She **bought** a [new hat](/a_b?c=1).", "Sie hat einen [neuen Hut](/a_b?c=1) **gekauft**."),
        ("<p><u>She bought a [b]new[/b] hat.</u></p>", "<p><u>Sie hat einen [b]neuen[/b] Hut gekauft.</u></p>"),
        ("She <i>bought</i> a\nnew hat.", "Sie hat einen neuen\nHut <i>gekauft</i>."),
    ],
)
def test_a_sentence_is_translated_without_its_tags_which_then_go_on_the_right_words(text, expected):
    model = aligning()
    assert model(text) == expected
    assert model.seen == list(HAT)


def test_a_tag_holds_a_price_with_its_sign():
    model = answering({"Pay $8 now.": "Zahle 8 $ jetzt."}, aligner=by_dictionary({"$8": "8 $"}))
    assert model("Pay <b>$8</b> now.") == "Zahle <b>8 $</b> jetzt."


def test_a_tag_at_the_edge_of_a_sentence_moves_with_its_word():
    model = aligning({"new hat for sale": "zu verkaufen: neuen Hut"})
    assert model("<b>new</b> hat for sale") == "zu verkaufen: <b>neuen</b> Hut"


@pytest.mark.parametrize("text", ["A <b>wooden</b> <i>table</i> here.", "Drink H<sub>2</sub>O now.", "A <b>b. C</b>."])
def test_tags_that_have_no_word_of_their_own_get_placeholders(text):
    assert aligning({"A wooden table here.": "Ein Holztisch hier."})(text) == text


def test_entities_are_text_to_the_model_and_valid_again_afterwards():
    model = answering({"It's salt & pepper café.": "C'est sel & poivre café."}, to="fr")
    assert model("It&#39;s salt &amp; pepper caf&eacute;.") == "C'est sel &amp; poivre caf&eacute;."


def test_a_links_ampersand_stays_bare_beside_an_entity():
    text = "Salt &amp; pepper at https://example.com/?a=1&b=2 now."
    assert Model()(text) == text


def test_alt_and_title_are_translated_and_cannot_leave_their_quotes():
    model = answering({"A dog": 'L\'"ami"', "Go": "Va"})
    assert model("<img alt='A dog' title=\"A dog\"> ![Go](a.jpg)") == (
        '<img alt=\'L&#39;"ami"\' title="L\'&quot;ami&quot;"> ![Va](a.jpg)'
    )


def test_plain_text_may_mention_a_tag_or_compare_things():
    assert seen("Use <script> for dogs.") == ["Use", "for dogs."]
    assert "and" in seen("If a <b and c> d.")[0]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("A dog runs on\nthe beach", ["A dog runs on the beach"]),
        ("A red dog\r\nruns here.", ["A red dog runs here."]),
        ("A dog sees the<br>\nNASA bag.", ["A dog sees the NASA bag."]),
        ("Soft cotton\nmachine washable\nslim fit", ["Soft cotton", "machine washable", "slim fit"]),
        ("Our story\nIt began here.", ["Our story", "It began here."]),
        ("A dog runs on\n\nthe beach.", ["A dog runs on", "the beach."]),
    ],
)
def test_a_wrapped_line_does_not_end_its_sentence_and_the_break_comes_back(text, sentences):
    model = Model()
    assert model(text) == text
    assert model.seen == sentences


def test_in_html_a_line_feed_is_a_space():
    model = aligning(html=True)
    assert model("<p>\n She bought\n <b>a</b>\n new hat.\n</p>").count("\n") == 4
    assert model.seen == list(HAT)


def test_each_branch_of_a_message_is_translated_as_a_whole_sentence():
    model = answering({"We sent 1 hat.": "Wir haben 1 Hut gesandt.", "We sent 27 hats.": "Wir haben 27 Hüte gesandt."})
    assert model("We sent {n, plural, one {# hat} other {# hats}}.") == (
        "Wir haben {n, plural, one {# Hut} other {# Hüte}} gesandt."
    )


def test_an_apostrophe_does_not_quote_a_brace():
    model = answering({"The hat of X1": "Le chapeau d'X1"}, to="fr")
    found = model("{g, select, other {The hat of {who}}}")
    assert Parser().parse(found)[0]["options"]["other"] == ["Le chapeau d'", {"name": "who"}]


def formatted(nodes, values):
    """What a reader sees, given the key that each argument picks."""
    return "".join(
        node
        if isinstance(node, str)
        else formatted(node["options"][values[node["name"]]], values)
        if "options" in node
        else f"<{node['name']}>"
        for node in nodes
    )


TEXTS = st.lists(st.sampled_from(["dog ", "a cat", " ", ". ", "#", "{x}", "'{'", "''", "{d, date, short}"]), max_size=3)
BRANCHES = st.recursive(
    TEXTS.map("".join),
    lambda inner: st.builds(
        "{}{{{}, one {{{}}} other {{{}}}}}{}".format,
        TEXTS.map("".join),
        st.sampled_from(["a, plural", "b, plural", "c, select"]),
        inner,
        inner,
        inner,
    ),
    max_leaves=8,
)


@given(BRANCHES, st.fixed_dictionaries(dict.fromkeys("abc", st.sampled_from(["one", "other"]))))
def test_a_copied_message_reads_the_same_whatever_its_arguments(message, values):
    try:
        wanted = formatted(Parser().parse(message), values)
    except SyntaxError:
        return
    assert formatted(Parser().parse(Model()(message)), values).split() == wanted.split()


def test_a_message_with_too_many_variants_is_translated_branch_by_branch():
    text = "{n, plural, one {a dog} other {# dogs}} " * 12
    model = Model()
    assert model(text) == text
    assert len(model.seen) == 24
