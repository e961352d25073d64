"""A file's segments in one language, cut into sentences, each with what the memory has for it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from vlmt.formats import Segment, open_document
from vlmt.formats.document import Document
from vlmt.formats.survey import check_source_language
from vlmt.localization.photos import Photo, PhotoFinder
from vlmt.localization.terms import Terms
from vlmt.memory.corrections import OWN_SEGMENT, Correction, Corrections, Found, Occurrence
from vlmt.memory.cutting import contexts
from vlmt.memory.outputs import OutputFile
from vlmt.memory.scratch import Scratch
from vlmt_common.languages import language_code
from vlmt_common.lexicon.entries import Lexicon, load_lexicon
from vlmt_common.lexicon.matches import PhotoUse, always_sees, has_person, matches, photo_use, told_kind
from vlmt_common.lexicon.phrasebook import option_of, phrasebook_for
from vlmt_common.memory import Memory, MemoryEntry
from vlmt_common.messages import Kind, Row
from vlmt_common.pipelines.localize import LocalizeWork, SourceFile, Target
from vlmt_common.text.cut import Cut
from vlmt_common.text.glossary import Glossary
from vlmt_common.text.marks import MASK


class Sentence(NamedTuple):
    at: Occurrence
    text: str  # for the model
    needs_photo: bool
    correction: Found | None
    key: str = ""  # in the memory
    shared_key: str = ""  # the same for every photo
    around: str = ""  # the whole text, where that may tell a gender; for an option's value, its name
    entry: MemoryEntry | None = None


class Text(NamedTuple):
    segment: Segment
    id: str  # of its file, language, key and source
    photo: Photo = Photo()
    cut: Cut | None = None  # None for a text that is translated, or was corrected, as a whole
    sentences: tuple[Sentence, ...] = ()
    rival: str = ""  # a sibling with the same translation, from which its own source has to set it apart

    def row(self, sentence: Sentence) -> Row:
        return Row(
            source=sentence.text,
            photo=self.photo.ref if sentence.needs_photo and self.photo.digest else None,
            markup="parsed" if self.cut else self.segment.markup,
            kind=self.segment.kind,
            context=sentence.around,
        )


class _Reading(NamedTuple):
    key: str
    use: PhotoUse
    has_person: bool


class Keys:
    """A sentence's key has only what can change its translation."""

    def __init__(self, target: Target) -> None:
        self.target, options = target, target.work.options
        self.glossary = Glossary(options.glossary.items(), inflected=True)
        self._phrasebook = phrasebook_for(target.work.model, options.phrases, bool(target.work.llm))
        self._entries: dict[str, str] = {}
        self._cached = lru_cache(maxsize=4096)(self._read)

    def read(self, sentences: Sequence[str], segment: Segment) -> list[_Reading]:
        """Those of one text."""
        option, sees = option_of(segment.kind, segment.meaning), always_sees(self.target.work, len(sentences))
        return [self._cached(each, segment.kind, option, sees) for each in sentences]

    @cached_property
    def _lexicon(self) -> Lexicon | None:
        return load_lexicon(self.target.work.options.lexicon) if self.target.uses_lexicon else None

    def _read(self, sentence: str, kind: Kind | None, option: str, sees: bool) -> _Reading:
        found = matches(sentence, self._lexicon) if self._lexicon else []
        use = "regions" if sees else photo_use(sentence, kind, found)
        for each in found:
            if each.text not in self._entries:
                self._entries[each.text] = _hash(*(sense.model_dump_json() for sense, _ in each.senses))[:16]
        terms = [str(each) for each in self.glossary.candidates(sentence)]
        phrase = self._phrasebook.translate(sentence, self.target.work.options.formality, option)
        entries = (self._entries[each.text] for each in found)
        told = told_kind(kind, self.target.work.options.formality) or ""
        key = _hash(self.target.signature, sentence, told, option, phrase or "", *terms, *entries)[:32]
        return _Reading(key, None, False) if phrase and not terms else _Reading(key, use, has_person(found))


def output_file(work: LocalizeWork, file: SourceFile, target: Target) -> OutputFile:
    reading = work.model_dump(include={"columns", "image_column", "encoding"}) | {"language": target.language}
    folder, languages = Path(work.output), (language_code(target.work.model.source_language), target.language)
    reading["source_language"] = languages[0]
    return OutputFile(folder / target.folder / file.name, folder, file.name, *languages, reading)


def output_files(work: LocalizeWork) -> list[OutputFile]:
    return [output_file(work, file, target) for target in work.targets for file in work.files]


def open_source(work: LocalizeWork, file: SourceFile, output: OutputFile) -> Document:
    document = open_document(file.path, name=file.name, anchors=work.anchors, **output.reading)
    document.file.quiet = True
    return document


class FileTexts:
    """For one pass over the file, since equal texts are told apart by counting them."""

    def __init__(
        self, memory: Memory, photos: PhotoFinder, scratch: Scratch, work: LocalizeWork, file: SourceFile, keys: Keys
    ) -> None:
        self._scratch, self._keys, self._finder = scratch, keys, TextFinder(memory, photos, work, file, keys)
        self.output = output_file(work, file, keys.target)
        self.document = open_source(work, file, self.output)
        check_source_language(self.document, self.output.source_language)

    def needs_photo(self, segment: Segment) -> bool:
        sentences = Cut(segment.text, segment.markup, self._keys.glossary).sentences
        return any(each.use for each in self._keys.read(sentences, segment))

    def look_up(self, segment: Segment) -> Text:
        return self._finder.find(segment, self._id(segment, ""), lambda: self._terms)

    @cached_property
    def _terms(self) -> Terms:
        return Terms(self.document.segments(), lambda segment: self._finder.alone(segment, self._id(segment, "terms")))

    def _id(self, segment: Segment, reading: str) -> str:
        output = self.output
        id = f"t{_hash(output.name, output.source_language, output.language, segment.key, segment.text)[:16]}"
        return f"{id}-{self._scratch.count(reading + id)}"


class TextFinder:
    """For any segment of the file whose id is known."""

    def __init__(self, memory: Memory, photos: PhotoFinder, work: LocalizeWork, file: SourceFile, keys: Keys) -> None:
        self._memory, self._photos, self._file, self._keys = memory, photos, file, keys
        output = output_file(work, file, keys.target)
        self._languages, self._index = (output.source_language, output.language), work.targets.index(keys.target)
        self._corrections = Corrections(memory, self._languages, work.output, file.name)

    def find(self, segment: Segment, id: str, terms: Callable[[], Terms]) -> Text:
        """``terms`` gives those of the whole file, and is called only for a term."""
        if segment.siblings is None or segment.error or segment.translation is not None:
            return self.alone(segment, id)
        text = terms().find(segment)
        if known := text.segment.translation:  # another row of a bilingual table has it
            at = Occurrence(segment.text, id, segment.key, segment.has_id, [segment.text], "", False, "", "", False)
            found = Found(known, Correction(*self._languages, segment.text, known), False)
            return Text(segment, id, sentences=(Sentence(at, segment.text, False, found),))
        return text._replace(segment=segment, id=id)

    def alone(self, segment: Segment, id: str) -> Text:
        """Without regard to the file's other texts."""
        if segment.error or segment.translation is not None:
            return Text(segment, id)
        cut = Cut(segment.text, segment.markup, self._keys.glossary)
        is_cut = self._keys.target.by_sentence and not cut.has_choices
        sentences, sources = (cut.sentences, cut.as_written()) if is_cut else ([segment.text], [segment.text])
        readings = self._keys.read(sentences, segment)
        if segment.siblings is not None and self._keys.target.work.model.looks_up:
            # One product's model says nothing of who is meant by a category such as "Students".
            readings = [each._replace(use=None) if each.has_person else each for each in readings]
        needed = any(each.use for each in readings)
        photo = self._photos.find(segment.photo, self._file.path, self._index, needed) if segment.photo else Photo()
        place = id, segment.key, segment.has_id, sources
        own = contexts(sources, self._file.name, segment.key, segment.meaning)
        whole = Occurrence(segment.text, *place, "", cut.is_escaped, photo.identity, "", True)
        if sources != [segment.text] and (found := self._corrections.find(whole)):
            return Text(segment, id, photo, None, (Sentence(whole, segment.text, False, found),))
        around = segment.text if len(sentences) > 1 else ""
        looked_up = [
            self._sentence(text, whole._replace(source=source, context=context), reading, around)
            for text, source, context, reading in zip(sentences, sources, own, readings, strict=True)
        ]
        if segment.kind == "option":
            looked_up = [each._replace(around=segment.meaning) for each in looked_up]
        for first, end, found in (
            self._corrections.runs(whole, cut.parts) if is_cut and sources != [segment.text] else ()
        ):
            run = whole._replace(source=found.correction.source, context=OWN_SEGMENT)
            taken_in = Sentence(run._replace(source=""), "", False, found._replace(text=""))
            looked_up[first:end] = [Sentence(run, run.source, False, found), *[taken_in] * (end - first - 1)]
        return Text(segment, id, photo, cut if is_cut else None, tuple(looked_up))

    def _sentence(self, text: str, at: Occurrence, reading: _Reading, around: str) -> Sentence:
        target, at, around = (
            self._keys.target,
            at if reading.use else at._replace(digest=""),
            around * reading.has_person,
        )
        digest = "" if at.digest.startswith("?") else at.digest
        by_photo = not target.work.model.looks_up or MASK in text.lower()
        if not target.by_sentence:
            key = _hash(target.signature, text, digest)[:32]
        else:
            key = (
                _hash(reading.key, digest, around, digest and f"{reading.use}")[:32]
                if digest or around
                else reading.key
            )
        entry = self._memory.find(key)
        senses = entry.senses if entry else None if reading.use else ""
        at = at._replace(senses=senses, by_photo=by_photo)
        is_sent = bool(digest and target.work.llm and target.work.llm.photos)
        shared = "" if by_photo or is_sent or not target.by_sentence else reading.key
        return Sentence(at, text, bool(reading.use), self._corrections.find(at), key, shared, around, entry)


def _hash(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
