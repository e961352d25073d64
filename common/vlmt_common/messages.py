"""What can be asked of the services and what comes back, the same in-process and through the broker."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated, Literal, TypeVar

from pydantic import Field, JsonValue

from vlmt_common.languages import language_tag, refuse_formality, regional_tag
from vlmt_common.senses import Choice, Sense
from vlmt_common.store.space import Digest, FeatureSpace
from vlmt_common.value import Value

T = TypeVar("T")

# Chunk bounds do not depend on how the work is run, so that every way gives the same result.
PHOTOS_PER_CHUNK = 64
ROWS_PER_CHUNK = 256
CHARACTERS_PER_CHUNK = 32_000  # the row that reaches this is the chunk's last

# The names that a fairseq checkpoint's BPE codes can have. They go with it to a worker on another host.
BPE_CODES_FILES = ("bpecodes", "code", "codes", "bpe.codes", "codes.bpe")

Stage = Literal["extract", "translate", "train"]  # what a worker can be asked to do
Runtime = Literal["transformers", "fairseq"]
# "auto" recognises markup where it is plain. A "parsed" text is one sentence of a ``Cut``, with slots for its tags.
MarkupKind = Literal["auto", "html", "parsed"]
Kind = Literal["title", "prose", "label", "option", "term"]  # of a text, where its file says
Formality = Literal["formal", "informal"]
Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]
Flag = Literal[
    "truncated",
    "no_photo",
    "photo_ignored",
    "lost_text",
    "untranslated",
    "unknown_word",
    "quantity_changed",
    "negation_changed",
    "offensive",
    "glossary_term",
    "wrong_address",
    "instruction",
    "open_sense",
    "gender_guessed",
    "low_confidence",
    "wrong_language",
    "llm_failed",
    "same_as_sibling",
]
# Why a row with this flag is worth a look, for whoever reviews it.
FLAG_REASONS: dict[Flag, str] = {
    "truncated": "The text was cut off at the model's length limit.",
    "no_photo": "The photo could not be used, so the text was translated without it.",
    "photo_ignored": "The model was not trained with photos, so it ignored them.",
    "lost_text": "Part of the text seems to be missing from the translation.",
    "untranslated": "A word seems to be left untranslated.",
    "unknown_word": "The translation has a word that does not seem to exist.",
    "quantity_changed": "A number or a unit seems to have changed.",
    "negation_changed": "A negation seems to be lost or added.",
    "offensive": "The translation has an offensive word that the source lacks.",
    "glossary_term": "A glossary's term is missing, or stands as the glossary has it and may need another ending.",
    "wrong_address": "The reader is not addressed in the form that was asked for.",
    "instruction": "This is a care or safety instruction that the phrasebook lacks, where a mistake can do harm.",
    "open_sense": "A word has several senses, and neither the text nor the photo made one clear.",
    "gender_guessed": "A person's gender is a guess from the photo.",
    "low_confidence": "The model was unsure of this translation.",
    "wrong_language": "The text is not in the source language, so it was left as it is.",
    "llm_failed": "The language model gave no usable answer, so this is the built-in model's translation.",
    "same_as_sibling": "Another value of its list has the same translation, so its source was added.",
}
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]{0,99}$")]


class PhotoFile(Value):
    """A file to ingest and the id that it gets."""

    id: str
    path: str
    uploaded: bool = False  # the path is the server's copy, which is neither kept nor shown


class Failure(Value):
    image: str
    error: str


class IngestWork(Value):
    features: FeatureSpace
    replace: bool = False
    precision: Precision = "auto"


class IngestReport(Value):
    stored: int = 0
    skipped: int = 0
    failed: list[Failure] = []

    @classmethod
    def total(cls, reports: Iterable["IngestReport"]) -> "IngestReport":
        stored, skipped, failed = 0, 0, []
        for report in reports:
            stored += report.stored
            skipped += report.skipped
            failed += report.failed
        return cls(stored=stored, skipped=skipped, failed=failed)


class PhotoRef(Value):
    """A caption's photo: the file at ``path`` where one was found, else the stored id ``name``."""

    name: str
    path: str | None = None
    uploaded: bool = False  # the path is the server's copy, and the photo gets no id
    error: Annotated[str | None, Field(exclude_if=lambda error: error is None)] = None  # why none may be used
    remote: Annotated[bool, Field(exclude_if=lambda remote: not remote)] = False  # a request to the server names it


class Located(Value):
    """Where a caption's photo is in the store, or why it is not."""

    digest: Digest | None = None
    error: str | None = None


class Row(Value):
    """One line of a caption file."""

    source: str
    photo: PhotoRef | None = None
    target: str | None = None
    cells: JsonValue = None  # the row as it was read, which comes back beside its translation
    error: str | None = None  # why the row cannot be used; it keeps its place in the output
    # Unset, these are in no JSON, and so in no training fingerprint.
    markup: Annotated[MarkupKind, Field(exclude_if=lambda markup: markup == "auto")] = "auto"
    kind: Annotated[Kind | None, Field(exclude_if=lambda kind: kind is None)] = None
    context: Annotated[str, Field(exclude_if=lambda text: not text)] = ""  # the text round it, which may tell a gender
    product: Annotated[str, Field(exclude_if=lambda text: not text)] = ""  # for a language model, as are these:
    examples: Annotated[tuple[tuple[str, str], ...], Field(exclude_if=lambda pairs: not pairs)] = ()  # people's own


class ModelRef(Value):
    """A trained model, or a bare backbone, with a language pair."""

    name: str
    backbone: str  # a hub name or a folder; empty for a pair that only a language model translates
    revision: str | None = None
    runtime: Runtime = "transformers"
    source_language: str = "en"
    target_language: str
    folder: str | None = None  # None for a bare backbone
    digest: str | None = None  # of the folder's weights and description
    features: FeatureSpace | None = None  # what new photos are extracted as; None for a model that ignores them
    notice: str | None = None  # terms of use that a user must be told
    # A model into English, which this one goes on from. Unset, it is in no JSON, and so in no training fingerprint.
    pivot: Annotated["ModelRef | None", Field(exclude_if=lambda pivot: pivot is None)] = None
    # It gets a photo only for the sentences whose words say that one can matter. Any other model always does.
    looks_up: Annotated[bool, Field(exclude_if=lambda looks_up: not looks_up)] = False
    # The target as it was asked for, where that says more than the model knows, as de-CH does.
    locale: Annotated[str | None, Field(exclude_if=lambda locale: locale is None)] = None

    @property
    def language(self) -> str:
        """That its translations are in."""
        return self.locale or self.target_language

    def into(self, language: str | None) -> "ModelRef":
        """The same model, for the readers of that variant of its target."""
        if language is None:
            return self
        refuse_formality(language)
        is_its_own = language_tag(language) == language_tag(self.target_language)
        return self if is_its_own else self.model_copy(update={"locale": regional_tag(language) or self.locale})

    @property
    def legs(self) -> tuple["ModelRef", ...]:
        """The single models that a text goes through, in order."""
        if self.pivot is None:
            return (self,)
        last = {"name": self.backbone, "source_language": self.pivot.target_language, "pivot": None, "notice": None}
        return self.pivot, self.model_copy(update=last)


class Phrase(Value):
    """A row of a phrasebook, in one language."""

    wordings: tuple[str, ...]
    formal: str
    informal: str = ""  # where it differs
    option: str = ""  # such as "color", for a phrase that is only that option's value


class SearchOptions(Value):
    beam: Annotated[int, Field(ge=1, le=64)] = 4
    alternatives: Annotated[int, Field(ge=0, le=63)] = 0
    length_penalty: Annotated[float, Field(ge=0, le=5)] = 1.0
    guidance: Annotated[float, Field(ge=0, le=10)] = 1.0  # 1 is off; more leans on the photo
    glossary: dict[str, str] = {}  # source term to target term
    lexicon: tuple[Sense, ...] = ()  # the user's own senses, beside the shipped ones
    senses: dict[str, str] = {}  # a word in lower case, to the name of the sense that it is to have
    guess_gender: bool = True  # from a photo of one person, where the text leaves it open
    formality: Annotated[Formality, Field(exclude_if=lambda formality: formality == "formal")] = "formal"
    phrases: Annotated[tuple[Phrase, ...], Field(exclude_if=lambda phrases: not phrases)] = ()  # the user's own
    explain: bool = False  # give each translation its choices


class LlmRef(Value):
    """A language model on an OpenAI-compatible server. Its key is never in here."""

    url: str
    model: Annotated[str, Field(min_length=1, max_length=300)]
    scope: Literal["all", "flagged"] = "all"
    photos: bool = False
    requests: Annotated[int, Field(ge=1, le=64)] = 4  # at once
    timeout: Annotated[float, Field(gt=0, le=3600)] = 120  # seconds, for one
    key_proof: str | None = None  # from ``llm_key.proof``


class Usage(Value):
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: "Usage | None") -> "Usage":
        return Usage(**{name: count + getattr(other, name, 0) for name, count in self})

    def __str__(self) -> str:
        return (
            f"{self.requests:,} requests, with {self.prompt_tokens:,} tokens sent and {self.completion_tokens:,} back"
        )


class TranslateWork(Value):
    model: ModelRef
    options: SearchOptions = SearchOptions()
    precision: Precision = "auto"
    llm: Annotated[LlmRef | None, Field(exclude_if=lambda llm: llm is None)] = (
        None  # which ``model`` then stands in for
    )


class Translation(Value):
    text: str
    score: float | None  # mean log-probability of a token; None for a row that could not be translated
    alternatives: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()
    error: str | None = None
    choices: Annotated[tuple[Choice, ...] | None, Field(exclude_if=lambda choices: choices is None)] = None
    # With a language model: the name of whichever wrote it, and what it cost.
    engine: Annotated[str | None, Field(exclude_if=lambda engine: engine is None)] = None
    usage: Annotated[Usage | None, Field(exclude_if=lambda usage: usage is None)] = None


class TrainWork(Value):
    name: Name
    base: ModelRef
    recipe: dict[str, JsonValue]  # every setting, already validated by the translator
    features: FeatureSpace | None  # None trains on text alone
    replace: bool = False
    licence: str | None = None
    precision: Precision = "auto"


class TrainProgress(Value):
    step: int
    steps: int
    loss: float
    valid_loss: float | None = None  # set on the steps that validated


class TrainReport(Value):
    name: str
    folder: str
    steps: int
    best_step: int
    valid_loss: float
    seconds: float
    rows: int
    rows_with_photo: int
    missing_photos: list[Failure] = []  # one for each row that trained without the photo that it names
    warnings: list[str] = []


class Scores(Value):
    """Each from 0 to 100, with the signature of its settings under its name."""

    bleu: float
    bleu_multi30k: float  # lowercased and Moses-tokenised, as papers on Multi30k report it
    chrf: float
    meteor: float | None = None  # on the tokens of bleu_multi30k
    meteor_note: str | None = None  # a sentence for the user: why it is absent, or that it is without paraphrases
    signatures: dict[str, str]


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    stream = iter(items)
    while chunk := list(islice(stream, size)):
        yield chunk
