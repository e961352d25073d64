"""From paths and options to a job of the sentences that the memory lacks. Mistakes are refused before any work."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from vlmt import plans, services
from vlmt.formats import format_of, open_document
from vlmt.formats.sidecars import with_sidecar
from vlmt.formats.survey import linked_anchors, named_source_language
from vlmt.localization.downloads import Downloads, is_address
from vlmt.localization.examples import Examples
from vlmt.localization.photos import PhotoFinder, remembered_digest
from vlmt.localization.sources import find_files, source_files
from vlmt.localization.texts import FileTexts, Keys, Sentence, Text, output_files
from vlmt.localization.unchanged import Stamp, settings_hash
from vlmt.memory.edits import take_edits
from vlmt.memory.outputs import OutputFile, outputs_in
from vlmt.memory.review_file import REVIEW_FILE
from vlmt.memory.scratch import Scratch
from vlmt.output_options import OutputOptions
from vlmt.plans import AnyPath
from vlmt_common.errors import NoModelError, StoreWriteError, VlmtError
from vlmt_common.languages import language_code, language_tag
from vlmt_common.memory import Memory
from vlmt_common.messages import ModelRef, TranslateWork, chunked
from vlmt_common.pipelines.base import JobInput
from vlmt_common.pipelines.localize import LocalizeWork, PendingText, SourceFile, Target
from vlmt_common.settings import Settings, checked_name
from vlmt_common.text.markup import SLOT
from vlmt_common.value import fingerprint

_TEXTS_AT_ONCE = 256


def localize_job(
    settings: Settings, paths: Sequence[AnyPath], to: str | Sequence[str], output: AnyPath, **options: Any
) -> JobInput:
    """For ``Client.run`` or ``Client.submit``. The options are those of ``localize_work``."""
    work = localize_work(settings, paths, to, output, **options)
    fetch_photos(settings, work)
    return plan_job(settings, work)[0]


def localize_work(
    settings: Settings,
    paths: Sequence[AnyPath],
    to: str | Sequence[str],
    output: AnyPath,
    columns: str | Sequence[str] = (),
    image_column: str | None = None,
    images: AnyPath | Sequence[AnyPath] = (),
    encoding: str | None = None,
    glossary: Mapping[str, str] | AnyPath | None = None,
    download_photos: bool = False,
    allow_private_addresses: bool = False,
    uploads: Mapping[str, AnyPath | None] | None = None,
    models: Mapping[str, AnyPath | ModelRef] | None = None,
    dry_run: bool = False,
    **choices: Any,
) -> LocalizeWork:
    """``choices`` go to ``plans.translate_work``.

    The server gives ``models``, by language, and ``uploads``, each photo's file by its ``upload_name``, or None
    where several could be meant.
    """
    folder, languages = Path(output).resolve(), {language_tag(each): each for each in several(to)}
    if not languages:
        raise VlmtError("No target language was given: add --to, such as --to de.")
    glossary = Path(glossary) if isinstance(glossary, str | os.PathLike) else glossary
    if not (choices.get("source") or choices.get("model") or models):
        choices["source"] = named_source_language(map(str, find_files(paths, {folder}, "en")[0].values()), encoding)
    with Memory(settings) as memory:
        targets, without_model = [], {}
        for tag, language in languages.items():
            if models:
                choices["model"] = models[language]
            try:
                work = plans.translate_work(settings, language, encoding=encoding, glossary=glossary, **choices)
            except NoModelError as error:
                without_model[language] = str(error)
                if len(without_model) == len(languages):
                    raise
                continue
            name = checked_name(language, "language")
            signature, uses_lexicon = (
                _signature(memory, work),
                services.uses_lexicon(work.model) and not work.model.pivot,
            )
            targets.append(Target(folder=name, language=tag, work=work, signature=signature, uses_lexicon=uses_lexicon))
        others = [folder / REVIEW_FILE, *outputs_in(memory, folder), *(folder / each for each in languages.values())]
    others += (
        Path(each).resolve()
        for each in (glossary, choices.get("lexicon"), choices.get("phrasebook"))
        if isinstance(each, str | os.PathLike)
    )
    files, warnings = source_files(paths, {folder, *others}, language_code(targets[0].work.model.source_language))
    reading = {"columns": several(columns), "image_column": image_column, "encoding": encoding}
    files = tuple(each.model_copy(update={"export": _export(each, reading)}) for each in files)
    if not dry_run:
        _check_output(folder, files, targets)
    if uploads is not None:
        (folder / ".uploads.json").write_text(json.dumps(uploads, default=os.fspath))
    return LocalizeWork(
        files=files,
        targets=tuple(targets),
        output=str(folder),
        columns=tuple(several(columns)),
        image_column=image_column,
        encoding=encoding,
        images=tuple(plans.absolute(plans.image_folders(settings, several(images)))),
        downloads=download_photos and uploads is None,
        private_addresses=allow_private_addresses,
        uploads=None if uploads is None else str(folder / ".uploads.json"),
        anchors=linked_anchors((file.path for file in files), encoding),
        without_model=without_model,
        warnings=warnings,
    )


def plan_job(
    settings: Settings, work: LocalizeWork, on_missing: Callable[[PendingText], None] = lambda _: None
) -> tuple[JobInput, int]:
    """Takes people's edits into the memory first. Returns the job, and how many sentences it has.

    ``on_missing`` gets a sentence for each text that has it.
    """
    with ExitStack() as stack, Memory(settings) as memory:
        pending, count, faults = stack.enter_context(Scratch()), 0, []
        take_edits(memory, Path(work.output), output_files(work))
        photos, hashed = PhotoFinder(settings, memory, work), settings_hash(work)
        for target, keys in enumerate(map(Keys, work.targets)):
            for file in work.files:
                try:
                    if Stamp(memory, work, hashed, file, target).last_report(photos):
                        continue
                    texts = FileTexts(memory, photos, pending, work, file, keys)
                    looked_up = map(texts.look_up, texts.document.segments())
                    for text in pending_texts(memory, work, texts.output, looked_up, target):
                        on_missing(text)
                        if not pending.count(text.key):
                            # A sentence's photos follow each other, so that it is searched once for those that agree.
                            first = pending.first(f"{target} {text.sentence or text.key}", count)
                            pending.append(text.model_dump(exclude_defaults=True), f"{first:012}")
                            count += 1
                except StoreWriteError:
                    raise
                except (VlmtError, OSError) as error:  # it is reported when the files are written
                    faults.append(error if isinstance(error, VlmtError) else VlmtError(str(error)))
        if len(faults) == len(work.targets) * len(work.files):
            raise faults[0]
        cleanup = stack.pop_all()

    def items() -> Iterator[PendingText]:
        with cleanup:
            yield from (PendingText.model_validate(item) for _, item in pending.by_key())

    return JobInput(work, items(), note=OutputOptions(output=work.output).model_dump(mode="json")), count


def count_pending(settings: Settings, work: LocalizeWork) -> tuple[int, int]:
    """The sentences that a model would get, and their characters. One counts once if only senses could set it apart."""
    sentences, characters = 0, 0
    with Scratch() as seen:
        for text in plan_job(settings, work)[0].items:
            if not seen.count(text.sentence or text.key):
                sentences, characters = sentences + 1, characters + len(SLOT.sub("", text.row.source))
    return sentences, characters


def fetch_photos(settings: Settings, work: LocalizeWork, on_photo: Callable[[], None] = lambda: None) -> None:
    """If the work says so: each address that no file here stands for, that can matter and has not been fetched."""

    def addresses() -> Iterator[str]:
        for file in work.files:
            with suppress(VlmtError):  # planning meets it again
                own = [FileTexts(memory, photos, seen, work, file, each) for each in keys]
                for segment in own[0].document.segments():
                    ref = photos.ref(segment.photo, file.path) if segment.photo else None
                    is_wanted = ref and not ref.path and is_address(ref.name)
                    if (
                        ref
                        and is_wanted
                        and any(each.needs_photo(segment) for each in own)
                        and not seen.count(ref.name)
                    ):
                        yield ref.name

    if work.downloads:
        with Memory(settings) as memory, Scratch() as seen:
            photos, keys = PhotoFinder(settings, memory, work), [*map(Keys, work.targets)]
            for _ in Downloads(settings, work.private_addresses).fetch_all(addresses()):
                on_photo()


def pending_texts(
    memory: Memory, work: LocalizeWork, output: OutputFile, texts: Iterable[Text], target: int
) -> Iterator[PendingText]:
    """The sentences that the memory lacks."""
    examples = Examples(memory, output.language)
    for some in chunked(texts, _TEXTS_AT_ONCE):
        modelled = [(text, each) for text in some for each in text.sentences if not each.correction]
        _claim(memory, work, [each for _, each in modelled])
        for text, each in modelled:
            if each.entry is None or each.entry.is_provisional:
                label, row = f"{output.name}, {text.segment.place}", text.row(each)
                row = examples.for_llm(row, text) if work.targets[target].work.llm else row
                yield PendingText(
                    target=target, key=each.key, label=label, row=row, sentence=each.shared_key, segment=text.id
                )


def _claim(memory: Memory, work: LocalizeWork, sentences: Sequence[Sentence]) -> None:
    """What only uploads have had is forgotten with the last of them."""
    if claimed := [each.key for each in sentences if work.uploads or (each.entry and each.entry.uploaded)]:
        with memory.transaction():
            for key in claimed:
                if work.uploads:
                    memory.insert("claims", [(work.output, key)])
                else:
                    memory.execute("UPDATE translations SET uploaded = 0 WHERE key = ?", key)


def several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given or ())


def _signature(memory: Memory, work: TranslateWork) -> str:
    """Of all but what cannot change a translation, so a field that is added later counts without being listed."""
    labels = dict.fromkeys(("name", "folder", "notice", "features"), True)
    unimportant: Any = {"model": labels | {"pivot": labels}, "options": {"explain", "glossary", "phrases"}}
    if not work.model.pivot:  # each sentence's key has its own terms and senses
        unimportant["options"].add("lexicon")
    described = work.model_dump(mode="json", exclude=unimportant)
    if work.llm:
        described["llm"] = work.llm.model_dump(include={"model", "scope", "photos"})
    described["rules"] = services.rules_version()
    described["features"] = work.model.features and work.model.features.signature
    if (backbone := Path(work.model.backbone)).is_absolute():  # a hub's model has a revision instead
        files = filter(Path.is_file, backbone.iterdir() if backbone.is_dir() else [backbone])
        described["model"]["backbone"] = {file.name: remembered_digest(memory, file) for file in files}
    return fingerprint(described)


def _export(file: SourceFile, reading: dict[str, Any]) -> str:
    with suppress(VlmtError):  # planning meets it again
        if format_of(Path(file.path)).kind == "table":
            document = open_document(file.path, name=file.name, **reading)
            document.file.quiet = True
            found = dict.fromkeys(each.described() for each in document.selections() if each.export and each.columns)
            return " ".join(f"{file.name} is {each}" for each in found)
    return ""


def _check_output(folder: Path, files: Sequence[SourceFile], targets: Sequence[Target]) -> None:
    written = [folder / REVIEW_FILE, *(folder / target.folder / file.name for target in targets for file in files)]
    read = (path for file in files for path in with_sidecar(Path(file.path)))
    if both := {path.resolve() for path in written} & {path.resolve() for path in read}:
        raise VlmtError(f"{min(both)} is a file being read, and would be replaced: give -o another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise VlmtError(f"{folder} cannot be the output folder ({error.strerror}): give -o another.") from error
