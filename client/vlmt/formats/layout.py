"""What kind of file the rows came from, which decides how they go back. It is stored with a job."""

from vlmt.formats.registry import FORMATS
from vlmt_common.value import Value


class OriginalFile(Value):
    """A workbook or a document, into a copy of which the translations are written."""

    path: str
    digest: str
    language: str
    encoding: str | None = None
    source_column: str = "source"


class FileLayout(Value):
    """``FileLayout()`` is plain text."""

    format: str = "text"
    columns: tuple[str, ...] = ()
    # A CSV goes back as it came, so that the program which saved it can open it.
    delimiter: str = ","
    byte_order_mark: bool = False
    number_formats: dict[str, str] = {}  # of a workbook's columns; dates travel as ISO text
    original: OriginalFile | None = None
    with_choices: bool = False  # only then is a column 'choices' ours, and not the user's
    with_engine: bool = False  # likewise

    @property
    def is_table(self) -> bool:
        return any(each.name == self.format and each.kind == "table" for each in FORMATS)
