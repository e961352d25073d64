"""gettext's PO and POT: empty messages are filled, and marked fuzzy. PO libraries would rewrap the rest."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

from vlmt.formats.accelerator import Accelerator
from vlmt.formats.bilingual import holds_another_language
from vlmt.formats.plurals import PluralSource, plural_forms, plural_rule, plural_source
from vlmt.formats.printf import Printf
from vlmt.formats.segment import Approved, Edit, ReadOptions, Segment, Slot, check_size, padded_like, trimmed
from vlmt.formats.text import InputFile, TextLine, without_ending
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_tag

_STRING = re.compile(r'\s*(msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?)?\s*("[^"\\]*(?:\\.[^"\\]*)*")\s*')
_ESCAPE = re.compile(r"""(?P<bytes>(?:\\[0-3]?[0-7]{1,2}|\\x[0-9a-fA-F]{2})+)|\\(?P<letter>[abfnrtv"\\])""")
_LETTERS = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPED = {code: f"\\{code:03o}" for code in range(32)} | {ord(sign): f"\\{name}" for name, sign in _LETTERS.items()}
# GNOME's and KDE's messages that ask for the translators' names, and not for a translation.
_CREDITS = re.compile(r"\ttranslator[-_]credits|(?:NAME|EMAIL) OF TRANSLATORS\t.*")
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
    escapes: dict[int, str] = field(default_factory=dict)  # the characters that it writes as bytes, and how

    def text(self, keyword: str) -> str:
        return self.fields[keyword].text if keyword in self.fields else ""

    @property
    def flags(self) -> set[str]:
        return {flag.strip() for line in self.comments if line.text.startswith("#,") for flag in line.text.split(",")}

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
    if foreign or not plural_forms(rule) or _is_a_templates_rule(file, rule, language):
        had_rule, rule = bool(rule), plural_rule(language)
        if had_rule or any("msgid_plural" in message.fields for message in _messages(file)):
            changes["Plural-Forms"] = rule
    if changes and (header or first):
        yield Slot([], list, [_header_edit(header or first[0], header is not None, lines, changes)])
    for message in chain(first, messages):
        if message.text("msgid").strip() and not _CREDITS.fullmatch(
            f"{message.text('msgctxt')}\t{message.text('msgid')}"
        ):
            yield _slot(message, plural_forms(rule), foreign)


def _is_a_templates_rule(file: InputFile, rule: str, language: str | None) -> bool:
    """Django and others write English's rule into every new file. It holds once someone has translated by it."""
    if not plural_forms(rule) == plural_forms(plural_rule("en")) != plural_forms(plural_rule(language)):
        return False
    return not any(message.text("msgstr[0]") for message in _messages(file))


def _messages(file: InputFile) -> Iterator[_Message]:
    message, current = _Message(), None
    for line in file.lines():
        text = without_ending(line.text)
        if not text.strip():
            continue
        check_size(len(line.text), file.name, line.number)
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
        check_size(line.start - current.start, file.name, current.line)
        current.parts.append(_ESCAPE.sub(partial(_unescaped, file.codec, message.escapes), found[2][1:-1]))
        current.end = line.start + len(text)
    if message.fields and not message.targets:
        raise VlmtError(f"{file.name} ends in the middle of a message: check it with msgfmt.")
    if message.fields:
        yield message


def _unescaped(codec: str, escapes: dict[int, str], found: re.Match[str]) -> str:
    if found["letter"]:
        return _LETTERS[found["letter"]]
    decoder, text, written = codecs.getincrementaldecoder(codec)(), "", ""
    for digits in found[0].split("\\")[1:]:
        written += f"\\{digits}"
        try:
            character = decoder.decode(bytes([int(digits[1:], 16) if digits[0] == "x" else int(digits, 8)]))
        except UnicodeDecodeError:  # no character of the file's charset, so it passes as text
            return found[0]
        if character:
            # A hexadecimal escape would take in a digit or letter that follows it.
            text, escapes[ord(character[0])] = (
                text + character,
                "".join(f"\\{each:03o}" for each in character.encode(codec)),
            )
            written = ""
    return text + written


def _header_edit(first: _Message, is_header: bool, lines: list[str], changes: dict[str, str]) -> Edit:
    fields = {line.partition(":")[0].strip(): line for line in lines}
    fields |= {name: f"{name}: {value}" for name, value in changes.items()}
    text = _written("msgstr", "".join(f"{line}\n" for line in fields.values()), first.ending, {})
    if is_header:
        return Edit(first.targets[0].start, first.targets[0].end, text)
    return Edit(first.start, first.start, f'msgid ""{first.ending}{text}{first.ending * 2}')


def _slot(message: _Message, forms: Sequence[tuple[int, ...]], foreign: bool) -> Slot:
    plural, context, msgid = "msgid_plural" in message.fields, message.text("msgctxt"), message.text("msgid")
    whole = message.text("msgid_plural") if plural else msgid
    printf = Printf(whole, {flag.removesuffix("-format") for flag in message.flags})
    accelerator = None if plural else Accelerator.of(msgid.strip())
    if plural:
        keywords = [f"msgstr[{form}]" for form in range(len(forms))]
        sources = [plural_source(printf.shown(msgid), printf.shown(whole), numbers) for numbers in forms]
    else:
        keywords, sources = ["msgstr"], [PluralSource(printf.shown(accelerator.label if accelerator else msgid))]
    existing = ["" if foreign else message.text(keyword) for keyword in keywords]
    segments = [
        Segment(
            trimmed(source.text),
            f"line {message.fields['msgid'].line}" + (f", {keyword}" if plural else ""),
            "\t".join([context, msgid, keyword]),
            meaning=context + (accelerator.mark + accelerator.key if accelerator else ""),
            has_id=True,
            translation=trimmed(printf.shown(target)) if target else None,
            needs_review="fuzzy" in message.flags,
        )
        for keyword, source, target in zip(keywords, sources, existing, strict=True)
    ]

    def written(source: PluralSource, translation: str) -> str:
        text = printf.written(source.written(translation), may_omit=plural)
        return padded_like(whole, accelerator.marked(text) if accelerator else text)

    def fill(*translations: str | None) -> list[Edit]:
        pairs = zip(sources, existing, translations, strict=True)
        texts = [written(source, new) if new else old for source, old, new in pairs]
        approved = all(isinstance(each, Approved) for each in translations if each)
        return [*(() if approved else _marked_fuzzy(message)), _targets_edit(message, keywords, texts)]

    return Slot(segments, fill, [_targets_edit(message, keywords, existing)] if foreign else [])


def _targets_edit(message: _Message, keywords: Sequence[str], texts: Sequence[str]) -> Edit:
    lines = map(partial(_written, ending=message.ending, escapes=message.escapes), keywords, texts)
    return Edit(message.targets[0].start, message.targets[-1].end, message.ending.join(lines))


def _written(keyword: str, text: str, ending: str, escapes: Mapping[int, str]) -> str:
    """Several lines each get a string of their own, below an empty one."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    lines = lines if len(lines) == 1 else ["", *lines]
    return f"{keyword} " + ending.join(f'"{line.translate({**escapes, **_ESCAPED})}"' for line in lines)


def _marked_fuzzy(message: _Message) -> list[Edit]:
    if "fuzzy" in message.flags:
        return []
    flags = [line for line in message.comments if line.text.startswith("#,")]
    if flags:
        return [Edit(flags[0].start, flags[0].start + 2, "#, fuzzy,")]
    start = min([line.start for line in message.comments] + [each.start for each in message.fields.values()])
    return [Edit(start, start, f"#, fuzzy{message.ending}")]
