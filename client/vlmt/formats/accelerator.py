"""A menu's access key, marked as in "E&xit" or "_Open": the label is translated without it.

The key goes back on the same letter if the translation has one, and else on the first.
"""

import re
from typing import NamedTuple

from vlmt_common.text.marks import PLACEHOLDER

_MARKED = re.compile(r"(?P<before>(?<![\w&])[^\W_]*)(?P<mark>[&_~])(?P<after>[^\W_]+)(?![\w&;=])")
_CODE = re.compile(rf"{PLACEHOLDER.pattern}|<[^<>]*>|&\#?\w+;", PLACEHOLDER.flags)
_LONGEST_LABEL = 80  # characters
_IS_A_WORD, _IS_COMMON = 2.0, 4.0  # on the Zipf scale


class Accelerator(NamedTuple):
    label: str
    mark: str
    key: str

    @classmethod
    def of(cls, text: str) -> "Accelerator | None":
        if len(text) > _LONGEST_LABEL or "\n" in text or not re.search("[&_~]", text):
            return None
        bare = _without_codes(text)
        for found in _MARKED.finditer(bare):
            mark, place = found["mark"], found.start("mark")
            if len(re.findall(rf"{mark}\S", bare.replace(mark * 2, "  "))) == 1 and _is_mark(found):
                return cls((text[:place] + text[place + 1 :]).replace(mark * 2, mark), mark, found["after"][0])
        return None

    def marked(self, translation: str) -> str:
        """On the source's letter, at the start of a word if it can be. A person's own mark stays."""
        bare = _without_codes(translation)
        if any(found["mark"] == self.mark and not found[0].isupper() for found in _MARKED.finditer(bare)):
            return translation
        choices = (rf"\b{self.key}", self.key, "[a-z]")
        found = next(filter(None, (re.search(each, bare, re.IGNORECASE | re.ASCII) for each in choices)), None)
        # A label in another script names its key in brackets, before any ellipsis or colon.
        place = found.start() if found else len(translation.rstrip(".…:："))
        added = self.mark if found else f"({self.mark}{self.key.upper()})"
        doubled = [own * 2 if own == self.mark == seen else own for own, seen in zip(translation, bare, strict=True)]
        return "".join([*doubled[:place], added, *doubled[place:]])


def _without_codes(text: str) -> str:
    return _CODE.sub(lambda found: " " * len(found[0]), text)


def _is_mark(found: re.Match[str]) -> bool:
    """Not "R&D", "~5 kg" or "file_name"."""
    before, mark, after = found.groups()
    if not before:
        in_prose = found.start() > 0 and after.islower() and re.search(r"\w\.$", found.string)
        return mark == "&" or not (in_prose or after[0].isdigit())
    if found[0].isupper() or not after.islower():
        return False
    if mark == "&" or (before.istitle() and not re.search(r"\w\.$", found.string)):
        return True
    from wordfreq import zipf_frequency

    whole, *halves = (zipf_frequency(each, "en") for each in (before + after, before, after))
    is_identifier = before.islower() and min(len(before), len(after)) > 2 and min(halves) >= _IS_COMMON
    return whole >= _IS_A_WORD and not is_identifier
