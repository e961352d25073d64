"""A heading's id is made from its words, so a translated heading that is linked to needs the old one written out.

That is an ``<a id>``, or ``{#id}`` in a file that has such ids, Hugo's shortcodes or TOML front matter.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

_FRAGMENT = re.compile(
    r"""(?:\]\(<?|\]: *|href=["']|\bref ["']|%\}|\}\})(?!\w+://)[^\s()#"']{0,500}#([^\s()<>{}"'#]{1,200})"""
)
_DEFINED = re.compile(r"""(?:\b(?:id|name)=["']|\{:? *(?:/\* *)?#)([^\s"'{}]+)""")
_USES_BRACES = re.compile(r"(?m)^#.*\{:? *#|\{\{<|\A\+\+\+")  # Hugo also drops HTML, by default


def linked_fragments(source: str) -> set[str]:
    return {unquote(each) for each in _FRAGMENT.findall(source)}


class Anchors:
    """For one pass over a file's headings. Generators differ in their signs and accents, so those do not count."""

    def __init__(self, source: str, others: Iterable[str]) -> None:
        """``others`` are the fragments of other files' links."""
        self._linked: dict[str, list[str]] = defaultdict(list)
        for fragment in sorted({*linked_fragments(source), *others} - {*_DEFINED.findall(source)}):
            if re.fullmatch(r"[\w.:-]+", fragment):
                self._linked[_folded(fragment)].append(fragment)
        self._seen, self._in_braces = Counter[str](), bool(_USES_BRACES.search(source))

    def added_to(self, heading: str) -> str:
        """A repeated heading's id ends in a number."""
        key = _folded(heading)
        ids = self._linked.get(f"{key}{self._seen[key] or ''}", []) if key else []
        self._seen[key] += 1
        if ids and self._in_braces and not heading.rstrip().endswith("}"):
            return f" {{#{ids[0]}}}"
        return "".join(f' <a id="{each}"></a>' for each in ids)


def _folded(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).lower()))
