"""The default detector's classes and attributes, from the two lists beside this file.

Their embeddings ship with vlmt. After a change, run ``scripts/embed_prompts.py owl``.
"""

from pathlib import Path


def _read(name: str) -> list[tuple[list[str], str]]:
    """Each label, after the groups that its line begins with."""
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    parts = (line.partition(": ") for line in lines if not line.startswith("#"))
    return [(groups.split(), label) for groups, _, labels in parts for label in labels.split(", ")]


GROUPS = {label: groups[0] for groups, label in _read("classes.txt")}  # by class
CLASSES = tuple(GROUPS)
_ATTRIBUTES = _read("attributes.txt")
ATTRIBUTES = tuple(dict.fromkeys(label for _, label in _ATTRIBUTES))
COLOURS = ATTRIBUTES[:11]
FITS = {(group, label) for groups, label in _ATTRIBUTES for group in groups}  # the attributes that a group can have
