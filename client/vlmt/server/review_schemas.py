"""What the requests and answers of review hold."""

from __future__ import annotations

from pydantic import BaseModel, Field

from vlmt.memory.corrections import How
from vlmt.memory.outputs import Origin
from vlmt.review.listing import Show
from vlmt.review.senses import WordSenses
from vlmt.server import limits
from vlmt.server.schemas import Senses, Word
from vlmt_common.messages import Flag


class RowsQuery(BaseModel):
    language: Word | None = Field(None, description="By default, all.")
    q: Word = Field("", description="Words of the source, translation or product, or a SKU, in any case and accents.")
    show: Show = Field("all", description="`open` ones have not been corrected or approved.")
    flag: Flag | None = None
    column: Word | None = None
    row: list[Word] = Field([], max_length=limits.MAX_REVIEW_ROWS, description="Just these, whatever the filters.")
    after: Word | None = Field(None, description="A row's id. Unlike `offset`, it skips none when rows leave the list.")
    before: Word | None = Field(None, description="The same, for the page before.")
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(100, ge=1, le=limits.MAX_REVIEW_ROWS)


class VersionRequest(BaseModel):
    version: Word | None = Field(default=None, description="The row's, as it was shown. Another gets 409.")


class CorrectionRequest(VersionRequest):
    translation: str | None = Field(None, description="With its tags and entities, as the file is to have it.")
    text: str | None = Field(default=None, description="In place of `translation`: with the marks of `tags`.")


class SensesRequest(BaseModel):
    senses: Senses


class Suggestion(BaseModel):
    translation: str
    text: str = Field(description="With marks for its tags.")


class ReviewedRow(BaseModel):
    id: str
    version: str
    language: str
    place: str
    place_id: str = Field(description="Another id of the row, under which its photo is that of `place`.")
    places: int = Field(description="How many the sentence has, of which `place` is one. A correction changes all.")
    product: str
    source: str
    translation: str
    source_text: str = Field(description="The source, with marks for its tags.")
    text: str = Field(description="The translation, likewise.")
    other_texts: dict[str, int] = Field(description="What some of its places have instead, and how many.")
    tags: dict[str, str] = Field(description="What each mark stands for.")
    before: str = Field(description="The source's text before the sentence.")
    after: str
    origin: Origin
    how: How | None = Field(description="Set if there is a correction to revert.")
    engine: str = Field(description="The model that wrote it.")
    flags: list[Flag]
    reason: str
    is_written: bool = Field(description="If not, the download lacks it, and `reason` says why.")
    doubtful: list[str] = Field(description="The translation's words that its flags are about.")
    unsure: list[str] = Field(description="The source's.")
    words: list[WordSenses] = Field(description="Those that have several senses.")
    photo: str = Field(description="As the file names it.")
    has_photo: bool


class ReviewProgress(BaseModel):
    """Of the sentences in the language, whatever the other filters."""

    sentences: int
    reviewed: int
    to_check: int
    flags: dict[Flag, int]


class ReviewResponse(BaseModel):
    total: int
    flagged: int
    offset: int = Field(description="How many of `total` come before these.")
    rows: list[ReviewedRow]
    progress: ReviewProgress
    columns: list[str]
