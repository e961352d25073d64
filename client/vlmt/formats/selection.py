"""Which columns of a table are translated, and which name its photos: the user's choice, or a shop's export's."""

from collections.abc import Sequence
from typing import NamedTuple

from vlmt.formats.segment import ReadOptions
from vlmt.formats.shops import recognise
from vlmt.formats.shops.export import Export
from vlmt.formats.table import Table, find_column, fold, is_photo_header, missing_column
from vlmt.formats.text import InputFile


class Selection(NamedTuple):
    table: Table
    columns: list[str]  # none for a sheet that is passed over
    photos: list[str]  # the first that is filled counts
    export: Export | None

    def described(self) -> str:
        """Of an export. Completes "The file is ..."."""
        assert self.export
        beside = "".join(f", into {each}" for each in find_column(self.export.target or "?", self.table.labels))
        photos = f" Photos: {', '.join(self.photos)}." * bool(self.photos)
        return f"{self.export.name}. Translated: {', '.join(self.columns)}{beside}.{photos}"


def select(file: InputFile, tables: Sequence[Table], options: ReadOptions) -> list[Selection]:
    """One for each table. Whatever is passed over gets a warning."""
    found = [_selection(table, options) for table in tables]
    chosen = [each for each in found if each.columns]
    required = [("columns", name) for name in options.columns or ["source"] * (not chosen)]
    for field, name in [*required, ("image_column", options.image_column or "")]:
        if name and not any(each.table.has(name) for each in chosen):
            raise missing_column(file.name, field, name, next((each.table.choices for each in chosen or found), []))
    for table, columns, photos, _ in found:
        where = f"Sheet '{table.sheet}' of {file.name}" if table.sheet else file.name
        if not columns:
            file.warn(f"{where} has none of the chosen columns, so it is not translated.")
            continue
        table.mention_title(file)
        if lacking := [name for name in options.columns if not table.has(name)]:
            file.warn(f"{where} has no column '{lacking[0]}', so only its others are translated.")
        if options.image_column and not table.has(options.image_column):
            instead = f"so its photos are taken from '{photos[0]}'" if photos else "so it goes without photos"
            file.warn(f"{where} has no column '{options.image_column}', {instead}.")
    return found


def _selection(table: Table, options: ReadOptions) -> Selection:
    export = recognise(table.labels)
    if export and not options.columns and table.has("source"):
        export = None
    texts = [name for name in table.columns if export and export.field_of(name)]
    columns = [each for name in options.columns or ["source"] for each in table.find(name)]
    if export and export.target:
        is_asked = not options.columns or {*map(fold, columns)} & {export.target, *map(fold, texts)}
        export, columns = (export, texts) if is_asked else (None, columns)
    elif not options.columns:
        columns = columns or texts
    return Selection(table, [*dict.fromkeys(columns)], _photos(table, export, options.image_column), export)


def _photos(table: Table, export: Export | None, asked: str | None) -> list[str]:
    if asked == "":
        return []
    own = [each for name in (export.photos if export else ()) for each in table.find(name)]
    if not (named := table.find(asked or "image")) and asked:
        return own or [*filter(is_photo_header, table.columns)][:1]
    return own if own and named in ([], own[:1]) else named or ["image"] * (not table.header_number and not table.sheet)
