"""Choosing OPUS-MT models for a pair of languages: a direct one, or else two that meet in English. Needs no torch."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vlmt_common.errors import NoModelError, VlmtError
from vlmt_common.languages import language_code, spelled_as_code
from vlmt_common.messages import ModelRef
from vlmt_common.model_hub import DownloadError, NoSuchModelError
from vlmt_common.settings import Settings
from vlmt_translator.backbones import describe_backbone, hub

OWNER = "Helsinki-NLP"
MAKERS_LICENCE = "CC-BY-4.0"  # of all their models; many a model's card grants Apache-2.0
_MANY_LANGUAGES = "google/madlad400-3b-mt"

# The pairs that are not published under their own two codes.
_IRREGULAR = {
    "en-ja": ["opus-tatoeba-en-ja"],  # opus-mt-en-jap has read only the Bible
    "en-pl": ["opus-mt-en-zlw"],
    "pt-en": ["opus-mt-ROMANCE-en"],
    "en-ko": [],  # opus-mt-tc-big-en-ko was published without its English vocabulary
    **{f"en-{code}": ["opus-mt-tc-big-en-gmq"] for code in ("nb", "nn")},
    **{f"{code}-en": ["opus-mt-tc-big-gmq-en"] for code in ("nb", "nn")},
    **{f"en-{code}": ["opus-mt-en-zls"] for code in ("bs", "hr", "sl", "sr")},
    **{f"{code}-en": ["opus-mt-tc-big-zls-en"] for code in ("bs", "hr", "sl", "sr")},
}
_SYNONYMS = {"fil": "tl"}


def choose(settings: Settings, source_language: str, target_language: str) -> ModelRef:
    """The target keeps its region and script, which a model of several variants needs."""
    source, target = _code(source_language), _code(target_language)
    for asked, code in ((source_language, source), (target_language, target)):
        if not (code.isascii() and code.isalpha() and len(code) in (2, 3)):
            raise VlmtError(f"'{asked}' is not a language code: give one such as es, pt-BR or ceb.")
    if source == target:
        raise VlmtError(f"The source and the target language are both '{source}': add --from, or change --to.")
    variant = spelled_as_code(target_language) if language_code(target_language) == target else target

    finder = _Finder(settings.cache / "absent-models")
    if direct := finder.model(source, variant):
        return direct.model_copy(update={"notice": f"Translating {source} to {target} with {direct.notice}."})
    if "en" not in (source, target) and (first := finder.model(source, "en")) and (last := finder.model("en", variant)):
        notice = f"Translating {source} to {target} through English, with {first.notice} and then {last.notice}."
        return last.model_copy(
            update={"name": f"{first.name}+{last.name}", "source_language": source, "pivot": first, "notice": notice}
        )
    remedy = "pass --model with the name or folder of a Marian, T5, FSMT or fairseq model for this pair"
    if finder.failure:
        raise NoModelError(f"{finder.failure} Or {remedy}.")
    raise NoModelError(
        f"OPUS-MT has no model from '{source}' to '{target}', directly or through English: check the codes, or "
        f"{remedy}, such as --model {_MANY_LANGUAGES} (12 GB)."
    )


def candidates(source: str, target: str) -> list[str]:
    """The first releases come first: they are a third of the size of the later 'tc-big' ones."""
    pair = f"{source}-{target}"
    return [f"{OWNER}/{name}" for name in _IRREGULAR.get(pair, [f"opus-mt-{pair}", f"opus-mt-tc-big-{pair}"])]


def _code(language: str) -> str:
    code = language_code(language)
    return _SYNONYMS.get(code, code)


@dataclass
class _Finder:
    absent: Path  # a file for each name that the hub lacked, so that a route once found needs no network
    failure: DownloadError | None = None  # after one, only what is already downloaded is considered

    def model(self, source: str, target: str) -> ModelRef | None:
        """Its notice is its name and licence."""
        for name in candidates(source, _code(target)):
            if self._exists(name):
                ref = describe_backbone(name, source, target)
                licence = hub.find(name, ref.revision).licence() or MAKERS_LICENCE
                return ref.model_copy(update={"notice": f"{name} (licence: {licence})"})
        return None

    def _exists(self, name: str) -> bool:
        marker = self.absent / name.rpartition("/")[2]
        if hub.is_downloaded(name):
            return True
        if self.failure or marker.exists():
            return False
        try:
            return bool(hub.find(name))
        except DownloadError as error:
            self.failure = error
        except NoSuchModelError:
            with suppress(OSError):  # a read-only home asks every time
                marker.parent.mkdir(parents=True, exist_ok=True)
                marker.touch()
        return False
