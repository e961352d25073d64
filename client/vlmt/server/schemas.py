"""What requests and answers hold, and their description in OpenAPI."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import from_json

from vlmt.explanation import AlignedWord
from vlmt.formats import MAX_ROW_CHARACTERS
from vlmt.formats.preview import TablePreview
from vlmt.regions import Region
from vlmt.server import limits
from vlmt_common.jobs.messages import State
from vlmt_common.messages import Failure, Flag, Formality, SearchOptions
from vlmt_common.pipelines import PIPELINES
from vlmt_common.senses import Choice

Word = Annotated[str, Field(max_length=200)]
Text = Annotated[str, Field(max_length=MAX_ROW_CHARACTERS)]
ImageId = Annotated[str, Field(max_length=limits.MAX_ID_CHARACTERS)]
Glossary = Annotated[dict[Word, Word], Field(max_length=1_000)]
Encoding = Annotated[str, Field(pattern=r"^[A-Za-z0-9_ -]{1,40}$")]
Words = Annotated[  # in a form, a field that is given once is no list
    list[Word], Field(max_length=1_000), BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]
Senses = Annotated[
    Glossary,
    BeforeValidator(lambda given: from_json(given) if isinstance(given, str) else given),
    Field(description="Words, each with the name of the sense that it is to have. In a form, as JSON."),
]


class SearchFields(BaseModel):
    """Unknown fields are passed over, since LibreTranslate's clients send some of their own."""

    source: Word = Field("auto", examples=["en"], description="With 'auto', the source language of the model.")
    beam: int = Field(SearchOptions().beam, ge=1, le=limits.MAX_BEAM)
    guidance: float = Field(SearchOptions().guidance, ge=0, le=10, description="Above 1 leans harder on the photo.")
    guess_gender: bool = Field(True, description="From a photo of one person, where the text leaves it open.")
    formality: Formality = Field("formal", description="Sie and vous, or du and tu.")

    def search(self, **more: Any) -> SearchOptions:
        return SearchOptions(**self.model_dump(include={"beam", "guidance", "guess_gender", "formality"}), **more)


class ModelOptions(SearchFields):
    target: Word = Field(examples=["de"], description="A script or region, as in pt-BR, chooses the closest model.")
    model: Word | None = Field(None, description="A name from GET /models. By default, the one for the languages.")


class TranslateRequest(ModelOptions):
    q: Text | Annotated[list[Text], Field(min_length=1, max_length=limits.MAX_TEXTS)] = Field(examples=["A dog runs."])
    source: Word = Field(examples=["en"], description="With 'auto', each text's language is detected.")
    format: Literal["text", "html"] = Field(
        "text",
        description="Tags are kept in both. In HTML, a line feed is a space, `<` and `&` are always escaped, "
        "and Markdown is not read.",
    )
    alternatives: int = Field(0, le=limits.MAX_ALTERNATIVES, description="How many others at most. HTML gets none.")
    image: ImageId | Annotated[list[ImageId | None], Field(max_length=limits.MAX_TEXTS)] | None = Field(
        None, description="A stored photo's id, or one for each text."
    )
    glossary: Glossary = Field({}, description="Each term with what must stand for it. In JSON only.")
    senses: Senses = {}
    explain: bool = Field(False, description="Give `choices`.")
    api_key: str | None = None


class DetectRequest(BaseModel):
    q: str | Annotated[list[str], Field(min_length=1)] = Field(examples=["Ein Hund läuft am Strand."])
    api_key: str | None = None


class ExplainRequest(ModelOptions):
    q: Text = Field(examples=["A <mask> runs."])
    senses: Senses = {}
    image: ImageId | None = Field(None, description="A stored photo's id.")


class IngestRequest(BaseModel):
    model: Word | None = Field(None, description="The model whose features to extract.")
    replace: bool = Field(False, description="Let an id that names another photo name this one.")


class JobRequest(ModelOptions):
    alternatives: int = Field(0, ge=0, le=limits.MAX_ALTERNATIVES)
    encoding: Encoding | None = None
    source_column: Word | None = None
    image_column: Word | None = None


class NoFields(BaseModel):
    pass


class PreviewRequest(BaseModel):
    encoding: Encoding | None = None
    columns: Words | None = Field(None, description="A table's columns to translate. By default, the likely ones.")
    image_column: Word | None = None
    use_photos: bool = Field(True, description="False leaves out the photo column that would be taken by default.")
    targets: Words | None = Field(None, description="For a file that holds translations. By default, the server's.")


class StartRequest(SearchFields, PreviewRequest):
    targets: Annotated[Words, Field(min_length=1, examples=[["de"]])]
    models: Words | None = Field(None, description="A name from GET /models for each target.")


class TranslateFileRequest(ModelOptions, PreviewRequest):
    api_key: str | None = None


class TermsRequest(BaseModel):
    language: Word | None = Field(None, description="By default, the job's first.")
    terms: dict[Word, Word | None] = Field(
        min_length=1,
        max_length=1_000,
        description="Each term with its translation. An empty one keeps it as it is, and null takes it out.",
    )


class Problem(BaseModel):
    error: str


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]


class DetectedLanguage(BaseModel):
    language: str
    confidence: float = Field(description="From 0 to 100. With 0, the text was too short to tell.")


class Translated(BaseModel):
    """For a list of texts, each field but ``model`` is a list."""

    translatedText: str | list[str]
    alternatives: list[str] | list[list[str]] | None = None
    detectedLanguage: DetectedLanguage | list[DetectedLanguage] | None = None
    choices: list[Choice] | list[list[Choice]] | None = None
    engine: str | list[str | None] | None = Field(None, description="With a language model: the model that wrote it.")
    model: str
    score: float | list[float | None] | None
    flags: list[Flag] | list[list[Flag]]
    warning: str | list[str | None] | None = Field(description="Why the photo, or the text itself, could not be used.")


class LanguageModel(BaseModel):
    model: str
    scope: Literal["all", "flagged"] = Field(description="Which sentences it gets.")
    photos: bool = Field(description="Whether they are sent to it.")


class Model(BaseModel):
    name: str
    source: str
    target: str
    default: bool
    uses_photos: bool
    picks_senses: bool = Field(description="Whether it takes `senses`.")
    takes_formality: bool = Field(description="Whether it takes `formality` informal.")
    llm: LanguageModel | None = Field(description="The server's, which then writes in its place.")
    notice: str | None = Field(description="Terms of use.")


class PhotoRegion(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    label: str | None = Field(alias="class")
    confidence: float | None
    attribute: str | None
    box: list[float] | None = Field(description="x0, y0, x1, y1, as shares of the upright photo.")

    @classmethod
    def of(cls, region: Region) -> PhotoRegion:
        return cls.model_validate(region.as_json())


class PhotoRecord(BaseModel):
    id: str
    width: int | None
    height: int | None
    regions: list[PhotoRegion]


class Ingested(BaseModel):
    stored: int
    skipped: int
    failed: list[Failure]
    ids: list[str] = Field(description="Of the photos that were stored or skipped.")


class AttentionResponse(BaseModel):
    source: list[str] = Field(description="Pieces of words. One that starts a word starts with a space.")
    target: list[str]
    regions: list[PhotoRegion] = Field(description="Those that the model saw.")
    weights: list[list[float]] = Field(description="A row for each target piece: source pieces, then regions.")
    region_share: float
    source_words: list[AlignedWord] = Field(description="The caption's, as it was typed.")
    target_words: list[AlignedWord]


class Explained(BaseModel):
    model: str
    translation: str
    without_photo: str
    choices: list[Choice] = Field(description="For each word that has several senses.")
    flags: list[Flag]
    reasons: list[str] = Field(description="A sentence for each flag.")
    warning: str | None
    regions: list[PhotoRegion] = Field(description="All that the detector found.")
    preview: str | None = Field(description="The uploaded photo, upright and small, as a data: URL.")
    attention: AttentionResponse | None = Field(
        description="Null past 500 characters, for a text without words, and with a language model."
    )


class JobResponse(BaseModel):
    id: str
    kind: str = Field(json_schema_extra={"enum": [pipeline.kind for pipeline in PIPELINES]})
    state: State
    finished: bool
    total: int
    done: int
    failed: int
    seconds_left: float | None
    activity: str | None = Field(description="What is being done for the rows that are not yet counted.")
    error: str | None
    messages: list[str]
    failures: list[str] = Field(description="The first few.")


class TranslatedFile(BaseModel):
    translatedFileUrl: str
    warnings: list[str]


class DocumentPreview(BaseModel):
    sheets: list[TablePreview]
    is_table: bool
    export: str | None = Field(description="The shop's export that it is, and what is taken from it, as a sentence.")
    columns: list[str]
    image_column: str | None
    texts: int = Field(description="For the language that needs the most.")
    photos_named: int
    photos_matched: int = Field(description="By an upload, or a stored id.")
    photos_missing: list[str] = Field(description="The first few. `warnings` names uploads that are no photos.")
    warnings: list[str]
    problem: str | None = Field(description="Why a job could not start with these choices.")


class Lack(BaseModel):
    texts: int
    places: list[str] = Field(description="The first few.")


class DocumentResponse(BaseModel):
    """The counts are of texts, once for each language."""

    id: str
    name: str
    languages: list[str]
    state: Literal["draft", "running", "done", "cancelled", "failed"] = "draft"
    finished: bool = False
    submitted_at: float | None = None
    total: int
    done: int = 0
    failed: int = 0
    flagged: int = 0
    progress: float = Field(default=0, description="From 0 to 1.")
    seconds_left: float | None = None
    activity: str | None = None
    error: str | None = None
    messages: list[str] = []
    can_resume: bool = Field(default=False, description="Whether it has ended with texts that another try may give.")
    lacks: dict[str, Lack] = Field(default={}, description="By language, what its result leaves untranslated.")
    failures: list[str] = Field(default=[], description="The first few texts and photos that failed, and why.")


class Term(BaseModel):
    source: str
    translation: str | None = Field(description="The glossary's, if it has the term.")
    suggestion: str = Field(default="", description="A model's translation of the term alone.")
    count: int | None = Field(default=None, description="Of its sentences. Null for one that only the glossary has.")
    example: str = ""


class TermsResponse(BaseModel):
    terms: list[Term]
    has_more: bool = Field(description="Whether a greater `top` may give more.")
    problem: str | None = Field(description="Why none of the file's own are listed.")


def request_body(kind: type[BaseModel], files: dict[str, bool], required: str | None = None) -> dict[str, Any]:
    """OpenAPI for a body that ``body.py`` reads. ``files`` says of each file field whether it can be repeated.

    With ``required``, which may name no field, it has to be multipart.
    """
    fields = kind.model_json_schema()
    file = {"type": "string", "format": "binary"}
    flat = {name: each for name, each in fields["properties"].items() if name != "glossary"}
    if "senses" in flat:
        flat["senses"] = {"type": "string", "description": flat["senses"]["description"]}
    uploads = {name: {"type": "array", "items": file} if many else file for name, many in files.items()}
    needed = [*fields.get("required", []), *filter(None, [required])]
    schemas = {"multipart/form-data": fields | {"properties": flat | uploads, "required": needed}}
    if required is None:
        schemas |= {"application/json": fields, "application/x-www-form-urlencoded": fields | {"properties": flat}}
    return {"requestBody": {"required": True, "content": {name: {"schema": each} for name, each in schemas.items()}}}
