"""The one reader of the languages that users and models name."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from vlmt_common.errors import FieldError, VlmtError

if TYPE_CHECKING:
    from babel import Locale

# Codes that other programs still send.
OLD_CODES = {"no": "nb", "iw": "he"}
_FORMALITY = re.compile(r"[-_@](?:x[-_])?((?:in)?formal|du|sie|vous)$", re.IGNORECASE)
_POSIX_ENDING = re.compile(r"(?:\.[\w-]+)?(?:@euro)?$")
_NAMES = {"english": "en", "german": "de", "deutsch": "de", "french": "fr", "français": "fr", "romanian": "ro"}


def spelled_as_code(language: str) -> str:
    """``German`` is ``de``. A code stays as it was written, since a backbone may have its own, such as ``pt_BR``."""
    return _NAMES.get(language.strip().lower(), language.strip())


def language_tag(language: str) -> str:
    """``deu`` and ``German`` are ``de``, and ``cmn_Hans`` is ``zh-Hans``. What is no language stays as it is."""
    code = spelled_as_code(language)
    if code in _NAMES.values():  # the usual case need not import langcodes
        return code
    import langcodes

    try:
        return str(langcodes.standardize_tag(code, macro=True))
    except ValueError:
        return code


def language_code(language: str) -> str:
    """The language alone, without region or script: ``DE``, ``de-AT``, ``de_DE.UTF-8`` and ``ger`` are all ``de``."""
    written = _first_subtag(language.strip())
    code = written if len(written) == 2 else _first_subtag(language_tag(language))
    return OLD_CODES.get(code, code)


def memory_language(language: str) -> str:
    """Without a region or script that goes without saying: ``de-DE`` is ``de``, and ``de-CH`` stays."""
    tag, code = language_tag(language), language_code(language)
    if tag == code:
        return code
    import langcodes

    usual = (
        all(map(langcodes.tag_is_valid, (tag, code)))
        and langcodes.get(tag).maximize() == langcodes.get(code).maximize()
    )
    return code if usual else tag


def refuse_formality(language: str) -> None:
    """Shops and WordPress have codes such as ``de-informal`` and ``de_DE_formal``."""
    if found := _FORMALITY.search(language.strip()):
        wanted = "informal" if found[1].lower() in ("informal", "du") else "formal"
        cause = f"'{language}' names a form of address, not a language: give '{found.string[: found.start()]}' with"
        raise FieldError(cause, "formality", wanted)


def regional_tag(language: str) -> str | None:
    """Its tag, if it names a region or a script. Any other addition would change nothing, and is refused."""
    tag, code = language_tag(_POSIX_ENDING.sub("", language.strip(), count=1)), language_code(language)
    if not re.search("[-_@]", tag):
        return None
    import langcodes
    from babel.localedata import exists

    if langcodes.tag_is_valid(tag):
        named = langcodes.get(tag)
        has_script = named.script in (None, langcodes.get(code).maximize().script) or exists(f"{code}_{named.script}")
        if has_script and not (named.variants or named.extensions or named.private):
            return tag
    raise VlmtError(
        f"vlmt has no variant '{language}', and would write plain '{code}': give that, or a region as in de-CH."
    )


@lru_cache(maxsize=64)
def cldr_locale(language: str) -> Locale | None:
    """With its region, where CLDR has that one."""
    from babel import Locale, UnknownLocaleError

    for code in (language_tag(language), language_code(language)):
        try:
            return Locale.parse(code, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
    return None


def _first_subtag(tag: str) -> str:
    return re.split(r"[-_]", tag)[0].lower()
