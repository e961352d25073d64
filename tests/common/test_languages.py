import pytest

from vlmt import plans
from vlmt_common.languages import language_code, language_tag
from vlmt_translator.models.catalog import resolve


@pytest.mark.parametrize("written", ["de", " DE ", "deu", "ger", "German", "de-AT", "de_DE.UTF-8", "deu_Latn"])
def test_every_spelling_of_a_language_chooses_the_same_model(settings, written):
    assert language_code(written) == "de"
    assert resolve(settings, None, "eng", written) == resolve(settings, None, None, "de")
    assert resolve(settings, "starter-en-de", None, written).name == "starter-en-de"


def test_a_tag_keeps_its_script_and_region_and_a_stranger_stays_as_it_is():
    assert [language_tag(each) for each in ("cmn_Hans", "pt_BR", "fra", ">>x")] == ["zh-Hans", "pt-BR", "fr", ">>x"]


@pytest.mark.parametrize(
    ("asked", "language"),
    [("German", "de"), ("de_ch", "de-CH"), ("de_AT.UTF-8", "de-AT"), ("de_DE@euro", "de-DE"), ("deu", "de")],
)
def test_a_region_stays_with_the_model(settings, asked, language):
    model = plans.translate_work(settings, asked).model
    assert (model.name, model.language) == ("default-en-de", language)


@pytest.mark.parametrize(
    ("asked", "remedy"),
    [
        ("de-informal", "give 'de' with --formality informal."),
        ("de_DE_formal", "give 'de_DE' with --formality formal."),
        ("es-x-informal", "give 'es' with --formality informal."),
        ("de@informal", "give 'de' with --formality informal."),
        *((each, "plain 'de': give that") for each in ("de-1901", "de-Cyrl", "de-swiss", "de-YY", "de-x-shop")),
    ],
)
def test_a_variant_that_would_change_nothing_is_refused(vlmt, asked, remedy):
    assert remedy in vlmt("translate", "--text", "A dog.", "--to", asked, status=2).stderr
