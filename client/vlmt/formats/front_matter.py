"""The prose in a Markdown file's front matter, which is YAML or TOML."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import yaml

from vlmt.formats.inline import has_words
from vlmt.formats.limits import MAX_ROW_CHARACTERS
from vlmt.formats.segment import Edit, Segment, Slot, padded_like, trimmed
from vlmt.formats.text import InputFile

FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*(?:\r\n?|\n)(.*?)(?<=[\r\n])(?:\1|\.\.\.)[ \t]*(?:\r\n?|\n|\Z)")
_PROSE_KEYS = frozenset(
    {"title", "subtitle", "description", "summary", "excerpt", "caption", "alt", "sidebar_label", "linktitle"}
)


def front_matter_slots(file: InputFile, front: re.Match[str]) -> Iterator[Slot]:
    if front[1] == "+++":
        values = [
            (found[1], found.start(2), found.end(2), found[2][1:-1])
            for found in re.finditer(r"""^(\w+) *= *("[^"\\\n]*"|'[^'\n]*')(?!["'])""", front[2], re.MULTILINE)
        ]
    else:
        values = _yaml_values(file, front[2])
    for key, start, end, value in values:
        if key.lower() in _PROSE_KEYS and has_words(value):
            line = 2 + front[2].count("\n", 0, start)
            segment = Segment(trimmed(value), f"line {line}, {key}", f"front matter\t{key}")
            written = front[2][start:end]
            yield Slot([segment], partial(_scalar_edits, front.start(2) + start, written))


def _yaml_values(file: InputFile, text: str) -> list[tuple[str, int, int, str]]:
    """The top level's scalars, each with its key and range."""
    with suppress(yaml.YAMLError, RecursionError):
        if len(text) <= MAX_ROW_CHARACTERS:
            root = yaml.compose(text, yaml.SafeLoader)
            return [
                (key.value, value.start_mark.index, value.end_mark.index, value.value)
                for key, value in (root.value if isinstance(root, yaml.MappingNode) else [])
                if isinstance(key.value, str)
                and value.tag.endswith(":str")
                and text[value.start_mark.index] not in "&!"
            ]
    file.warn(f"The front matter of {file.name} is too long or is not YAML, so it is not translated.")
    return []


def _scalar_edits(start: int, written: str, translation: str) -> list[Edit]:
    plain = False
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        plain = written[0] not in "\"'|>" and yaml.safe_load(f"a: {translation}") == {"a": translation}
    text = translation if plain else json.dumps(translation, ensure_ascii=False)
    return [Edit(start, start + len(written), padded_like(written, text))]
