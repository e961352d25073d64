"""An uploaded file's own terms, and the glossary of its job."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from pydantic import TypeAdapter

from vlmt import services
from vlmt.executors.batcher import BatchRequest
from vlmt.formats.glossary import DraftTerm
from vlmt.formats.limits import MAX_GLOSSARY_TERMS
from vlmt.localization.glossary_draft import count_sentences, drafted
from vlmt.server.context import RequestContext
from vlmt.server.document_jobs import submit
from vlmt.server.schemas import Term, TermsResponse
from vlmt.server.uploaded_document import UploadedDocument
from vlmt_common.errors import VlmtError
from vlmt_common.files import atomic_file
from vlmt_common.languages import language_code
from vlmt_common.messages import ROWS_PER_CHUNK, TranslateWork, chunked
from vlmt_common.pipelines.localize import LocalizeWork, Target

_DRAFT = TypeAdapter(list[DraftTerm])


def list_terms(context: RequestContext, document: UploadedDocument, language: str | None, top: int) -> TermsResponse:
    """Those that only the glossary has, the latest first, and then the file's own."""
    work = context.documents.work(document)
    target = _target(document, work, language)
    glossary, is_english = target.work.options.glossary, language_code(target.work.model.source_language) == "en"
    draft = _draft(context, document, work, target, top) if is_english else []
    listed = {each.source for each in draft}
    others = list(islice((term for term in reversed(glossary) if term not in listed), top))
    own = (
        Term(
            source=each.source,
            translation=glossary.get(each.source),
            suggestion=each.translation or each.suggestion,
            count=each.uses,
            example=each.example,
        )
        for each in draft
    )
    return TermsResponse(
        terms=[*(Term(source=term, translation=glossary[term]) for term in others), *own],
        has_more=top in (len(draft), len(others)),
        problem=None if is_english else "Terms can be found only in English text: add them one by one.",
    )


def change_terms(
    context: RequestContext, document: UploadedDocument, language: str | None, terms: Mapping[str, str | None]
) -> None:
    """A sentence's key has its terms, so the new job gets just those sentences. Hold the document's lock."""
    work = context.documents.work(document)
    target = _target(document, work, language)
    glossary = dict(target.work.options.glossary)
    for given, translation in terms.items():
        if not (term := _tidied(given)):
            raise VlmtError("A term is empty: write it as the text has it.")
        glossary.pop(term, None)
        if translation is not None:
            glossary[term] = _tidied(translation) or term
    if len(glossary) > MAX_GLOSSARY_TERMS:
        raise VlmtError(f"The glossary would be over the limit of {MAX_GLOSSARY_TERMS:,} terms: remove some.")
    changed = target.model_copy(update={"work": _with_glossary(target.work, glossary), "by_sentence": True})
    targets = tuple(changed if each is target else each for each in work.targets)
    submit(context, document, work.model_copy(update={"targets": targets}))


def _draft(
    context: RequestContext, document: UploadedDocument, work: LocalizeWork, target: Target, top: int
) -> list[DraftTerm]:
    """Made once, and so without the glossary."""

    def terms_in(sentences: Sequence[str]) -> Iterator[Iterable[str]]:
        for some in chunked(sentences, ROWS_PER_CHUNK):  # so that they never fill the server's queue
            yield from context.executor.compute(BatchRequest(_terms_in, some, [*map(len, some)]))

    if not (path := document.folder / f"terms-{target.language}-{top}.json").exists():
        sentences = count_sentences(work.files, columns=work.columns, encoding=work.encoding, language=target.language)
        found = drafted(sentences, _with_glossary(target.work, {}), context.client.run, top, terms_in)
        with atomic_file(path) as file:
            file.write(_DRAFT.dump_json(found))
    return _DRAFT.validate_json(path.read_bytes())


def _terms_in(sentences: Sequence[str]) -> list[Iterable[str]]:
    return list(services.terms_in(sentences))


def _target(document: UploadedDocument, work: LocalizeWork, language: str | None) -> Target:
    return {each.language: each for each in work.targets}[document.language(language)]


def _with_glossary(work: TranslateWork, glossary: dict[str, str]) -> TranslateWork:
    return work.model_copy(update={"options": work.options.model_copy(update={"glossary": glossary})})


def _tidied(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
