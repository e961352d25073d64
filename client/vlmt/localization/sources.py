"""Which files the paths of a ``localize`` stand for, and the names under which they are written."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from vlmt import plans
from vlmt.formats import SUFFIXES, format_of, open_document
from vlmt.formats.registry import is_language
from vlmt.formats.sidecars import is_photo, sidecar_of
from vlmt.plans import AnyPath
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code
from vlmt_common.pipelines.localize import SourceFile

_MESSAGES = re.compile(r"_?(?:locales?|i18n|l10n|langs?|languages?|translations?|messages|strings)", re.IGNORECASE)
_NAMES_SHOWN = 5


def source_files(
    paths: Sequence[AnyPath], excluded: set[Path], language: str
) -> tuple[tuple[SourceFile, ...], tuple[str, ...]]:
    """With a sentence for each kind of file that was passed over. ``language`` is the source."""
    found, warnings = find_files(paths, excluded, language)
    sidecars = {sidecar_of(path) for path in found.values() if is_photo(path)}
    found = {name: path for name, path in found.items() if path not in sidecars}
    if bare := [name for name, path in found.items() if format_of(path).name == "xmp" and not _has_text(path)]:
        warnings.append(f"No description, headline, title, alt text or keywords were found in {_listed(bare)}.")
    files = tuple(_with_output_names(found, set(bare)))
    if not files:
        remedy = f"give files, or a folder of photos with captions or of {', '.join(SUFFIXES)} files"
        raise VlmtError(" ".join([*warnings, f"No file to translate was found: {remedy}."]))
    return files, tuple(warnings)


def find_files(paths: Sequence[AnyPath], excluded: set[Path], language: str) -> tuple[dict[str, Path], list[str]]:
    """By their names alone, each under its path below the folder that was given."""
    found: dict[str, Path] = {}
    warnings: list[str] = []
    for given in (Path(os.path.abspath(path)) for path in paths):
        if not (given.is_dir() or given.is_file()):
            raise VlmtError(f"{given} is neither a file nor a folder: check its name.")
        for path in _in_folder(given, excluded, language, warnings) if given.is_dir() else [given]:
            name = path.relative_to(given).as_posix() if given.is_dir() else path.name
            if not plans.absolute([path]):
                raise VlmtError(f"The name of {str(path)!a} is not UTF-8: rename it.")
            if found.setdefault(name, path) != path:
                raise VlmtError(f"{found[name]} and {path} would both be written as {name}: give their common folder.")
    return found, warnings


def _in_folder(folder: Path, excluded: set[Path], language: str, warnings: list[str]) -> list[Path]:
    kinds: dict[str, list[Path]] = {"xmp": [], "json": [], "": []}
    for path in _walk(folder, excluded):
        kinds.get(format_of(path).name, kinds[""]).append(path)
    photos, data, files = kinds.values()
    pages = [each for each in files if format_of(each).kind != "text" and each.stem.lower() != "readme"]
    if pages and len(photos) > len(pages):
        warnings.append(
            f"The photos in {folder.name} are passed over, as it has pages or tables: "
            "to translate their own captions, name them or their subfolder."
        )
    messages, unknown = [], []
    for path in data:  # most JSON in a site or a theme is settings
        words = [word for part in path.relative_to(folder.parent).with_suffix("").parts for word in part.split(".")]
        named = [language_code(word) for word in words if is_language(word)]
        if named[-1:] == [language] or (not named and any(map(_MESSAGES.fullmatch, words))):
            messages.append(path)
        elif not named:
            unknown.append(path.relative_to(folder).as_posix())
    if unknown:
        warnings.append(f"JSON that may not be messages is passed over, unless you name it: {_listed(unknown)}.")
    return sorted([*files, *messages, *([] if pages else photos)])


def _walk(folder: Path, excluded: set[Path]) -> Iterator[Path]:
    """Without hidden files, links to folders, and the lock files of an open workbook."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.resolve() in excluded:
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path, excluded)
        elif path.is_file() and (path.suffix.lower() in SUFFIXES or is_photo(path)):
            yield path


def _has_text(path: Path) -> bool:
    document = open_document(path)
    document.file.quiet = True
    try:
        return any(document.segments())
    except VlmtError:  # it then fails as one item
        return True


def _with_output_names(found: dict[str, Path], left_out: set[str]) -> Iterator[SourceFile]:
    """A photo's is that of its sidecar, with the photo's extension in it if two would have the same."""
    short = {name: os.path.splitext(name)[0] + ".xmp" if is_photo(path) else name for name, path in found.items()}
    counts = Counter(name.casefold() for name in short.values())
    for name, path in found.items():
        is_shared = is_photo(path) and counts[short[name].casefold()] > 1
        if name not in left_out:
            yield SourceFile(path=str(path), name=f"{name}.xmp" if is_shared else short[name])


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
