"""gettext's PO and POT: empty messages are filled, and marked fuzzy. PO libraries would rewrap the rest."""

import gettext
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural
from babel.messages.pofile import normalize, unescape

from vlmt.formats.bilingual import holds_another_language
from vlmt.formats.segment import Approved, Edit, ReadOptions, Segment, Slot, padded_like, trimmed
from vlmt.formats.text import InputFile, TextLine, without_ending
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_tag

_STRING = re.compile(r'\s*(msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?)?\s*("[^"\\]*(?:\\.[^"\\]*)*")\s*')
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_NO_CHARSET = ("charset", "ascii", "us-ascii")  # a template's placeholder, and what UTF-8 extends


@dataclass
class _Field:
    line: int
    start: int
    end: int  # before the last line's ending
    parts: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.parts)


@dataclass
class _Message:
    start: int = -1  # of its first line
    comments: list[TextLine] = field(default_factory=list)  # its flags and its previous source
    fields: dict[str, _Field] = field(default_factory=dict)
    ending: str = "\n"

    def text(self, keyword: str) -> str:
        return self.fields[keyword].text if keyword in self.fields else ""

    @property
    def targets(self) -> list[_Field]:
        return [each for keyword, each in self.fields.items() if keyword.startswith("msgstr")]


def declared_encoding(head: bytes) -> str | None:
    found = re.search(rb'"Content-Type:[^"\n]*charset=([\w-]+)', head)
    return found[1].decode() if found and found[1].decode().lower() not in _NO_CHARSET else None


def slots(file: InputFile, options: ReadOptions) -> Iterator[Slot]:
    messages = _messages(file)
    first = list(islice(messages, 1))
    header = first.pop() if first and not first[0].text("msgid") and "msgctxt" not in first[0].fields else None
    lines = header.text("msgstr").splitlines() if header else []
    given = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    language = options.language or given.get("Language")
    foreign = holds_another_language(file, given.get("Language"), language)

    changes = {}
    if language and (foreign or not given.get("Language")):
        changes["Language"] = language_tag(language).replace("-", "_")
    if given.get("Content-Type", "charset").lower().endswith(_NO_CHARSET):
        changes["Content-Type"] = f"text/plain; charset={file.codec.upper()}"
    rule = given.get("Plural-Forms", "")
    if foreign or not _PLURAL_FORMS.match(rule):
        had_rule, rule = bool(rule), _plural_rule(language)
        if had_rule or any("msgid_plural" in message.fields for message in _messages(file)):
            changes["Plural-Forms"] = rule
    if changes and (header or first):
        yield Slot([], list, [_header_edit(header or first[0], header is not None, lines, changes)])
    singular = _singular_forms(rule)
    for message in chain(first, messages):
        if message.text("msgid").strip():
            yield _slot(message, singular, foreign)


def _messages(file: InputFile) -> Iterator[_Message]:
    message, current = _Message(), None
    for line in file.lines():
        text = without_ending(line.text)
        if not text.strip():
            continue
        comment, found = text.lstrip().startswith("#"), _STRING.fullmatch(text)
        if message.targets and (comment or (found and found[1] in ("msgctxt", "msgid"))):
            yield message
            message, current = _Message(), None
        message.start = line.start if message.start < 0 else message.start
        if comment:  # those above an obsolete message are its own
            message.comments = [] if text.startswith("#~") else message.comments
            message.comments += [line] if text.startswith(("#,", "#|")) else []
            continue
        if found and found[1] and found[1] not in message.fields:
            current = message.fields[found[1]] = _Field(line.number, line.start, 0)
            message.ending = line.text[len(text) :] or message.ending
        elif not found or found[1]:
            current = None
        if not (found and current) or (message.targets and "msgid" not in message.fields):
            raise VlmtError(f"Line {line.number} of {file.name} is not valid in a PO file: check it with msgfmt.")
        current.parts.append(unescape(found[2]))
        current.end = line.start + len(text)
    if message.fields and not message.targets:
        raise VlmtError(f"{file.name} ends in the middle of a message: check it with msgfmt.")
    if message.fields:
        yield message


def _plural_rule(language: str | None) -> str:
    with suppress(UnknownLocaleError, ValueError):
        return get_plural(language_tag(language or "en").replace("-", "_")).plural_forms
    return get_plural("en").plural_forms


def _singular_forms(rule: str) -> list[bool]:
    """For each of the language's forms, whether it translates the singular."""
    found = next(_PLURAL_FORMS.finditer(rule))
    count, one = int(found[1]), 0
    with suppress(ValueError, ArithmeticError):
        one = gettext.c2py(found[2])(1)
    return [count > 1 and form == one for form in range(count)]


def _header_edit(first: _Message, is_header: bool, lines: list[str], changes: dict[str, str]) -> Edit:
    fields = {line.partition(":")[0].strip(): line for line in lines}
    fields |= {name: f"{name}: {value}" for name, value in changes.items()}
    text = _written("msgstr", "".join(f"{line}\n" for line in fields.values()), first.ending)
    if is_header:
        return Edit(first.targets[0].start, first.targets[0].end, text)
    return Edit(first.start, first.start, f'msgid ""{first.ending}{text}{first.ending * 2}')


def _slot(message: _Message, singular: list[bool], foreign: bool) -> Slot:
    plural = "msgid_plural" in message.fields
    keywords = [f"msgstr[{form}]" for form in range(len(singular))] if plural else ["msgstr"]
    sources = [message.text("msgid" if one else "msgid_plural") for one in (singular if plural else [True])]
    existing = ["" if foreign else message.text(keyword) for keyword in keywords]
    segments = [
        Segment(
            trimmed(source),
            f"line {message.fields['msgid'].line}" + (f", {keyword}" if plural else ""),
            "\t".join([message.text("msgctxt"), message.text("msgid"), keyword]),
            meaning=message.text("msgctxt"),
            has_id=True,
            translation=trimmed(target) if target else None,
            needs_review=_is_fuzzy(message),
        )
        for keyword, source, target in zip(keywords, sources, existing, strict=True)
    ]

    def fill(*translations: str | None) -> list[Edit]:
        pairs = zip(sources, existing, translations, strict=True)
        texts = [padded_like(source, new) if new else old for source, old, new in pairs]
        approved = all(isinstance(each, Approved) for each in translations if each)
        return [*(() if approved else _marked_fuzzy(message)), _targets_edit(message, keywords, texts)]

    return Slot(segments, fill, [_targets_edit(message, keywords, existing)] if foreign else [])


def _targets_edit(message: _Message, keywords: Sequence[str], texts: Sequence[str]) -> Edit:
    lines = map(partial(_written, ending=message.ending), keywords, texts)
    return Edit(message.targets[0].start, message.targets[-1].end, message.ending.join(lines))


def _written(keyword: str, text: str, ending: str) -> str:
    return f"{keyword} {normalize(text, width=0)}".replace("\n", ending)


def _is_fuzzy(message: _Message) -> bool:
    return any(line.text.startswith("#,") and re.search(r",\s*fuzzy\b", line.text) for line in message.comments)


def _marked_fuzzy(message: _Message) -> list[Edit]:
    if _is_fuzzy(message):
        return []
    flags = [line for line in message.comments if line.text.startswith("#,")]
    if flags:
        return [Edit(flags[0].start, flags[0].start + 2, "#, fuzzy,")]
    start = min([line.start for line in message.comments] + [each.start for each in message.fields.values()])
    return [Edit(start, start, f"#, fuzzy{message.ending}")]
