"""What the syntax of one file asks of a whole run."""

from tests.client.formats.test_po import HEADER


def test_a_link_from_another_page_still_reaches_its_heading_after_an_edit(sent, localize, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "a.md").write_text("See [care](b.md#care).\n")
    (site / "b.md").write_text("# Care\n\n# Size\n")
    localize(site)
    output = tmp_path / "out/de/b.md"
    assert output.read_text() == '# de CARE <a id="care"></a>\n\n# de SIZE\n'
    output.write_text(edited := output.read_text().replace("de CARE", "Pflege"))
    assert (localize(site)[2], output.read_text()) == (1, edited)


def test_a_correction_keeps_its_own_accelerator_and_order_of_directives(sent, localize, tmp_path):
    messages = 'msgid "&File"\nmsgstr ""\n\nmsgid "File"\nmsgstr ""\n\n#, c-format\nmsgid "%E in %X"\nmsgstr ""\n'
    (source := tmp_path / "a.po").write_text(HEADER.format("de", "UTF-8") + messages)
    localize(source)
    output = tmp_path / "out/de/a.po"
    edited = output.read_text().replace("de &FILE", "Da&tei").replace("de %E IN %X", "In %2$X %1$E")
    output.write_text(edited)
    assert localize(source)[2] == 2
    assert output.read_text() == edited.replace("#, fuzzy\n", "", 1).replace("fuzzy, ", "")


def test_a_file_in_another_source_language_fails_alone(sent, localize, tmp_path):
    unit = '<body><trans-unit id="1"><source>Robe</source></trans-unit></body>'
    (tmp_path / "a.xlf").write_text(f'<xliff version="1.2"><file source-language="fr">{unit}</file></xliff>')
    (tmp_path / "b.txt").write_text("A hat\n")
    (failure,) = localize(tmp_path / "a.xlf", tmp_path / "b.txt", status=1)[4]
    assert (sent, "in 'fr'" in failure["error"]) == (["A hat"], True)
