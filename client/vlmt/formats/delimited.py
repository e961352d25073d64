"""CSV and TSV. The header's line tells the separator, and the file is then parsed once."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from vlmt.formats.header import find_header, split_header
from vlmt.formats.limits import HEAD_ROWS, MAX_LINE_CHARACTERS
from vlmt.formats.segment import Edit
from vlmt.formats.table import (
    TEXT_HEADERS,
    TOO_LONG,
    RawRow,
    Table,
    TextCell,
    count_named,
    is_blank,
)
from vlmt.formats.text import InputFile, TextLine, without_ending

SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a separator that texts do not hold, so that their commas stay text
_NEEDS_QUOTES = re.compile(r'^\s|\s$|^$|[",;\t\r\n]')  # Excel quotes a comma even between tabs
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_HARMLESS = re.compile(r"\s*\+?[\d\s.,\-/()%]*(\d[eE][+-]?\d+%?\s*)?")  # a number, a phone's, or a dash for "none"


class CsvDialect(NamedTuple):
    separator: str
    width: int  # of the header
    # Most programs write TSV without quoting, so there "Stop" keeps its marks unless the header is quoted too.
    seldom_quoted: bool = False
    space_follows: bool = False


def tables(file: InputFile, wanted: Sequence[str]) -> list[Table]:
    head, lines = read_head(file)
    separators = "\t,;|" if file.path.suffix.lower() == ".tsv" else SEPARATORS
    splits = {line.number: (line.text, *split_line(line.text, separators, wanted)) for line in head}
    rows = [RawRow(number, cells) for number, (_, _, cells) in splits.items()]
    top = (find_header(rows, wanted) or rows[0]) if rows else None
    dialect = _dialect(*splits[top.number]) if top else CsvDialect(",", 0)
    header, body = split_header(raw_rows(file, lines, dialect), wanted, file)
    named = header.table((), "")
    places = [named.columns.index(column) for name in wanted for column in named.find(name)]
    checked = (_checked(row, len(header.labels), min(places, default=0)) for row in body)
    return [header.table(checked, "", separator=dialect.separator)]


def read_head(file: InputFile) -> tuple[list[TextLine], Iterator[TextLine]]:
    """The first lines that hold more than separators, and then all lines from the start."""
    lines = file.lines(table=True)
    seen: list[TextLine] = []
    head: list[TextLine] = []
    for line in islice(lines, 100 * HEAD_ROWS):
        seen.append(line)
        if line.text.strip(f" {SEPARATORS}\r\n"):
            head.append(line)
        if len(head) == HEAD_ROWS:
            break
    return head, chain(seen, lines)


def split_line(line: str, separators: str, wanted: Sequence[str]) -> tuple[str, list[str]]:
    """The separator and cells of a line that may be the header: those that name most columns, then the most cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS + 1))
    text = without_ending(line).replace("\r", " ").replace("\n", " ")
    present = [separator for separator in separators if separator in text] or [separators[0]]
    splits = [
        (each, next(csv.reader([text], delimiter=each, skipinitialspace=f'{each} "' in text))) for each in present
    ]
    return max(splits, key=lambda split: (count_named(split[1], wanted or TEXT_HEADERS), len(split[1])))


def _dialect(line: str, separator: str, cells: list[str]) -> CsvDialect:
    quoted = any(f'"{cell}"' in line and not _NEEDS_QUOTES.search(cell) for cell in cells)
    if len(cells) == 1:
        return CsvDialect(_ONE_COLUMN, 1, separator == "\t" and not quoted)
    if separator == "\t":
        return CsvDialect(separator, len(cells), not quoted)
    return CsvDialect(separator, len(cells), False, f'{separator} "' in line or all(c[:1] == " " for c in cells[1:]))


def _checked(row: RawRow, width: int, source_place: int) -> RawRow:
    count, extra = len(row.cells), row.cells[width:]
    # An empty extra cell is a trailing separator, unless another cell looks like the rest of a sentence.
    if extra and (not all(map(is_blank, extra)) or any(re.match(r" \w", str(cell)) for cell in row.cells[1:])):
        fault = f"has {count} cells and the header {width}: put quotes round text that holds a separator"
    elif count <= source_place:
        fault = f"has only {count} of the header's {width} cells: check its separators"
    else:
        return row
    return row._replace(fault=row.fault or fault)


def raw_rows(file: InputFile, lines: Iterable[TextLine], dialect: CsvDialect) -> Iterator[RawRow]:
    """Quotes count only where they are well formed. Otherwise they are text, and never swallow the next rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS + 1))
    feed = _LineFeed(iter(lines))
    reader = csv.reader(feed, delimiter=dialect.separator, skipinitialspace=dialect.space_follows, strict=True)
    warned = False
    while True:
        feed.taken = []
        try:
            cells: list[str] | None = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        first, fault = feed.taken[0], None
        plain = without_ending(first.text).split(dialect.separator)
        if len(first.text) > MAX_LINE_CHARACTERS:
            cells, fault = [first.text[:100]], TOO_LONG
            feed.keep_first()
        elif cells is None or _are_unquoted_rows(feed.taken, cells, dialect):
            if cells is not None and dialect.width == 1 and not warned:
                warned = True
                file.warn(
                    f"The quotation mark on line {first.number} of {file.name} closes only on line "
                    f"{feed.taken[-1].number}. Each line is read as a row: if they are one cell, save the file as CSV."
                )
            cells = [cell.lstrip(" ") for cell in plain] if dialect.space_follows else plain
            if dialect.separator in ",;|" and any(cell.startswith('"') and cell.count('"') % 2 for cell in cells):
                fault = 'has a quotation mark that does not close its cell: write a mark inside a quoted cell as ""'
            feed.keep_first()
        elif dialect.seldom_quoted and len(plain) == len(cells):
            pairs = zip(plain, cells, strict=True)
            cells = [raw if raw == f'"{cell}"' and not _NEEDS_QUOTES.search(cell) else cell for raw, cell in pairs]
        if fault or not all(map(is_blank, cells)):
            yield RawRow(first.number, cells, fault, partial(_text_cell, feed.taken, cells, dialect))


def _are_unquoted_rows(lines: list[TextLine], cells: list[str], dialect: CsvDialect) -> bool:
    """Whether two stray marks in TSV only seem to enclose a cell of several lines."""
    if len(lines) == 1 or not (dialect.separator == "\t" or dialect.seldom_quoted):
        return False
    ends_are_rows = all(line.text.count(dialect.separator) + 1 == dialect.width for line in (lines[0], lines[-1]))
    return ends_are_rows or (len(cells) != dialect.width and any("\t" in cell and "\n" in cell for cell in cells))


class _LineFeed:
    """Lines for ``csv.reader``, which can be taken back when a quote that seemed to open a cell did not."""

    def __init__(self, lines: Iterator[TextLine]) -> None:
        self._lines = lines
        self._returned: deque[TextLine] = deque()
        self._failed_at = 0
        self.taken: list[TextLine] = []  # for the row being read

    def __iter__(self) -> "_LineFeed":
        return self

    def __next__(self) -> str:
        # A quote left open on a returned line would run into the same failure, and trying would take quadratic time.
        if self.taken and self.taken[0].number < self._failed_at:
            raise csv.Error("the quote does not close")
        line = self._returned.popleft() if self._returned else next(self._lines)
        self.taken.append(line)
        if line.start + len(line.text) - self.taken[0].start > MAX_LINE_CHARACTERS:
            raise csv.Error("the row is too long")
        return line.text

    def keep_first(self) -> None:
        self._failed_at = max(self._failed_at, self.taken[-1].number)
        self._returned.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def _text_cell(
    lines: list[TextLine], cells: list[str], dialect: CsvDialect, place: int, source: str | None
) -> TextCell:
    return TextCell("", partial(_edit, lines, cells[: place + 1], place, dialect, source))


def _edit(
    lines: list[TextLine], cells: list[str], place: int, dialect: CsvDialect, source: str | None, text: str
) -> Edit:
    """Puts ``text`` at ``place``: for the last of ``cells``, which are the row's first, or after a short row."""
    row = "".join(line.text for line in lines)
    end = -1
    for cell in cells:
        start = end + 1
        while dialect.space_follows and row.startswith(" ", start):
            start += 1
        was_quoted = row.startswith(_quoted(cell), start)
        end = start + len(_quoted(cell) if was_quoted else cell)
    if lacking := dialect.separator * (place + 1 - len(cells)):
        start, cell, was_quoted = end, "", False
    # A list's dash or a phone number's plus was there before, and an apostrophe would spoil it for an import.
    if text.lstrip()[:1] in "=＝" or text.lstrip()[:1] != (source or cell).lstrip()[:1]:
        text = inert(text)
    if dialect.seldom_quoted:
        starts_quote = text.startswith('"') and (was_quoted or not cell.startswith('"') or text.count('"') % 2)
        quote = starts_quote or re.search("[\t\r\n]", text) or (was_quoted and _NEEDS_QUOTES.search(text))
    else:
        quote = was_quoted or re.search('["\r\n,;]' if dialect.width == 1 else f'["\r\n{dialect.separator}]', text)
    return Edit(_offset(lines, start), _offset(lines, end), lacking + (_quoted(text) if quote else text))


def _offset(lines: list[TextLine], place: int) -> int:
    """From a place in the row to one in the file, where a byte-order mark may lie between lines."""
    for line in lines[:-1]:
        if place < len(line.text):
            return line.start + place
        place -= len(line.text)
    return lines[-1].start + place


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def inert(text: str) -> str:
    """With an apostrophe before it, if a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) and not (len(text) < 100 and _HARMLESS.fullmatch(text)) else text


def unguarded(cell: str) -> str:
    """Undoes ``inert``."""
    return cell[1:] if inert(cell[1:]) == cell else cell
