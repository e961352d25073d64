"""What the formats that hold both a source and its translation have in common.

A file that names another target language gets new targets throughout. Another script is another language, and so is
another region where both name one.
"""

from contextlib import suppress

from vlmt.formats.text import InputFile
from vlmt_common.languages import language_code, language_tag

_SCRIPTS = {"latin": "-Latn", "cyrillic": "-Cyrl"}  # as gettext names them, in "sr@latin"


def holds_another_language(file: InputFile, declared: str | None, language: str | None) -> bool:
    """If so, the file's translations count as missing: a French copy must not keep German ones."""
    if not (declared and language) or _is_same(declared, language):
        return False
    file.warn(
        f"{file.name} is a translation into '{declared}', so its copy for '{language}' has new targets throughout."
    )
    return True


def _is_same(declared: str, language: str) -> bool:
    """Another script makes another language, and so does another region where both name one."""
    name, _, modifier = declared.partition("@")
    name = name.partition(".")[0]
    if name == language and not modifier:
        return True
    if language_code(name) != language_code(language):
        return False
    import langcodes

    with suppress(ValueError):
        tag = language_tag(name)
        own = langcodes.get(language_code(name) + _SCRIPTS[modifier] if modifier in _SCRIPTS else tag)
        wanted = langcodes.get(language_tag(language))
        regions = {langcodes.get(tag).territory, wanted.territory} - {None}
        return own.maximize().script == wanted.maximize().script and len(regions) < 2
    return True
