"""Marks: a private-use character stands for each stretch that is no ordinary text, such as a link or a placeholder.

With marks in place, a text can be cut and recased as plain text, and no URL or decimal is taken for a sentence's end.
"""

import re
from enum import IntEnum
from typing import NamedTuple

MASK = "<mask>"  # a word that the photo is to tell


class Role(IntEnum):
    """The part that a kept text plays in its sentence. The value is the first of the role's marks."""

    WORD = 0xF0000  # a name, term, number or address
    ORNAMENT = 0x100000  # an emoji, symbol or inline tag: no part of the grammar
    BREAK = 0x108000  # a tag that ends a sentence


# For character classes.
WORDS, ORNAMENTS, BREAKS = "\U000f0000-\U000fffff", "\U00100000-\U00107fff", "\U00108000-\U0010fffc"
HIDDEN_WORD = "\U0010fffd"  # stands for <mask>
MARK = re.compile(f"[{WORDS}{ORNAMENTS}{BREAKS}]")


class Half(NamedTuple):
    """One of a pair of inline tags."""

    pair: str
    opens: bool


# The parts of a printf directive: which argument it takes, and how that is written, up to the conversion's letter.
ARGUMENT = r"\(\w+\)|[1-9]\d?\$"
FORMAT = r"[-+\#']{0,3}(?:\d{1,4}|\*(?:\d\$)?)?(?:\.(?:\d{1,3}|\*(?:\d\$)?))?(?:hh|ll|[hlLzjtq])?"
UNNUMBERED = re.compile(rf"(?<![\d%])%(?!{ARGUMENT}|[a-z_]{{3,30}}%){FORMAT}[diuxXefgcsrp@]")  # so it may not move
_NO_LINK = r'\s<>"“”()\ufdd0-\ufdd8'
# Each alternative begins at a fixed character or the start of a word, and stops at the next such start or at a bound.
PLACEHOLDER = re.compile(
    rf"""(?P<mask>{MASK})
    | (?P<WORD>
        `[^`\n]+` | \{{\{{[^{{}}\n]*\}}\}} | [$%]?\{{[^{{}}\s]*\}} | \{{\ ?\w+,\ ?(?:number|date|time)\b[^{{}}]*\}}
      | (?<![\w%])%[a-z_]{{3,30}}%(?!%)
      | (?<![\d%])(?:(?:%%)?%(?:{ARGUMENT})?{FORMAT}(?:[diuf][a-z]{{0,3}}\b|[a-z](?![a-z])|@))+(?:%%)? | (?<!\d)\d*%%
      | (?<![\w%])%(?:[a-z_]{{2}}%|L?[1-9]\d?\b)
      | \$t\([^()\n]{{1,200}}\)
      | (?<![\w$])\$[a-z_]\w*(?:\.[a-z_]\w*)* | (?<![^\s("'\ufdd7]):[a-z]\w+\b(?![\w-]*:)
      | \*\|\w+\|\* | \[\[\ ?[\w.]+\ ?\]\] | <%=[^<>]*%>
      | \b(?:[a-z]{{2,10}}://|www\.|mailto:) (?:[^{_NO_LINK}]|\([^\s<>()]*\))*
        (?:[^{_NO_LINK}.,;:!?'’\]*]|\([^\s<>()]*\))
      | (?<![\w.+-])[\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+
      | (?:\b[a-z]:\\|(?<!\S)(?:\\\\|[~.]?/(?=[\w.-]+/))) [\w.\\/-]*[\w/\\] )
    | (?P<ORNAMENT>
        <\|\w+\|> | \{{%[^{{}}]*%\}} | (?<!\w):[a-z_][\w-]{{0,60}}:(?!\w) | [\a\x08]
      | \[/?(?:[biu]|url|cls|sep|pad|unk|mask|inst)\] | [0-9\#*]\ufe0f?\u20e3 )""",
    re.IGNORECASE | re.VERBOSE,
)
