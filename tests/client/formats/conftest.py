import io

import pytest

from tests.translator.text.fakes import Model
from vlmt.formats import open_document


class Localizer:
    """Saves a file, and writes it back through a stand-in for the translator."""

    def __init__(self, folder):
        self.folder = folder

    def open(self, name, content, **options):
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_document(self.folder / name, **options)

    def written(self, document, translate=lambda segment: segment.text.upper()):
        """The output's bytes, after a check that it reads back with the same keys."""
        output = io.BytesIO()
        self.failed = document.write(output, translate)
        self.output = self.folder / f"output{document.file.path.suffix}"
        self.output.write_bytes(output.getvalue())
        self.back = list(document.read_back(self.output))
        assert [segment.key for segment in self.back] == [segment.key for segment in document.segments()]
        return output.getvalue()

    def shouted(self, name, content, **options):
        """The file's text after the real guards, round a model that writes capitals."""

        def translate(segment):
            return Model(str.upper, html=segment.markup == "html")(segment.text)

        written = self.written(self.open(name, content, **options), translate).decode()
        assert self.failed == []
        return written


@pytest.fixture(scope="session")  # so that property tests can use it
def files(tmp_path_factory):
    return Localizer(tmp_path_factory.mktemp("documents"))
