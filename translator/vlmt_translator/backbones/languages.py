"""Matching the language that a user asks for with the codes that a backbone uses."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Literal

from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code, language_tag

_LISTED = 30  # languages in a message; some models have hundreds
_PRIVATE = {"pob": "pt-BR"}  # OPUS's own code

Spelling = Callable[[str], str]


def is_family(code: str) -> bool:
    """Whether a code stands for many languages, as ``mul``, ``gem`` and ``ROMANCE`` do."""
    from langcodes.registry_parser import parse_registry

    if len(code) != 3:
        return len(language_code(code)) > 3 or code.isupper()
    return any(
        each.get("Subtag") == code and each.get("Scope") in ("collection", "special") for each in parse_registry()
    )


def matching(asked: str, offered: Collection[str]) -> list[str]:
    """The offered codes that fit best."""
    language, usual = language_code(asked), _with_script(asked)
    steps: tuple[tuple[str, Spelling], ...] = (
        (asked, str),
        (asked.lower(), str.lower),
        (_tag(asked) if _tag(asked) != language else "", _tag),  # with its region or script
        (usual, _tag),  # zh is cmn_Hans sooner than cmn, which mixes the scripts
        (_three_letters(language), str.lower),  # ar is ara sooner than arb
        (language, _tag),
        (language, language_code),
    )
    for wanted, spelled in steps:
        if found := [code for code in offered if spelled(code) == wanted]:
            return found
    return []


def _tag(code: str) -> str:
    return _PRIVATE.get(code) or language_tag(code)


def _three_letters(code: str) -> str:
    import langcodes

    with suppress(LookupError, ValueError):
        return str(langcodes.get(code).to_alpha3()) if len(code) == 2 else code
    return code


def _with_script(code: str) -> str:
    """The usual one, by CLDR: ``zh-TW`` is ``zh-Hant``, and ``sr`` is ``sr-Cyrl``."""
    import langcodes

    with suppress(ValueError):
        language = langcodes.get(language_tag(code))
        return f"{language.language}-{language.maximize().script}"
    return code


def choose(model: str, side: Literal["from", "to"], asked: str | None, offered: Collection[str]) -> str:
    """The model's own code for the language that was asked for, or for its only one."""
    found = matching(asked, offered) if asked else list(offered)
    if len(found) == 1:
        return found[0]
    codes = sorted(found or offered)
    listed = ", ".join(codes[:_LISTED]) + (f" and {len(codes) - _LISTED} more" if len(codes) > _LISTED else "")
    way = "into" if side == "to" else "from"
    if found:
        raise VlmtError(f"{model} translates {way} several languages: choose one of {listed} with --{side}.")
    raise VlmtError(f"{model} does not translate {way} '{asked}', only {way} {listed}: change --{side}, or the model.")


def tag(code: str, offered: Collection[str] = ()) -> str:
    """What vlmt calls a model's language: its standard tag, unless that could also mean another of the model's."""
    return _tag(code) if matching(_tag(code), {code, *offered}) == [code] else code
