"""A noun's senses as the lexicon lists them, and the choice among them as a user is told it."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from vlmt_common.value import Value

Kind = Literal[
    "thing", "clothing", "food", "animal", "plant", "vehicle", "place", "body", "material", "man", "woman", "abstract"
]
Gender = Literal["m", "f", "n", "p", "mp", "fp"]  # with p for a noun that has only a plural
Phrase = Annotated[str, Field(min_length=1, max_length=300, pattern=r"^[^|=\n]*$")]


class Noun(Value):
    """A sense's word in one language."""

    singular: Phrase
    gender: Gender
    plural: Phrase | None = None


class Sense(Value):
    word: Phrase  # in English, in lower case
    name: Phrase  # an English name that means only this
    description: str = ""  # what a photo of it shows; several, with semicolons between
    nouns: dict[str, Noun]  # by language
    kind: Kind = "thing"
    sure: bool = False  # right whatever the photo
    share: Annotated[float, Field(gt=0, le=100)] | None = None  # of the word's uses as a noun, in per cent
    covered: tuple[str, ...] = ()  # languages in which the word for the commonest sense will do for this one
    examples: str = ""  # sentences that have the word in this sense, with semicolons between
    cues: tuple[str, ...] = ()  # words that such a sentence may have

    @property
    def is_person(self) -> bool:
        return self.kind in ("man", "woman")


def parse_sense(cells: Mapping[str, str]) -> Sense:
    """One row of a lexicon file, by lower-case header. A language is any ``xx`` that has an ``xx_gender`` column."""
    word, tags = " ".join(cells.get("word", "").lower().split()), cells.get("tags", "").lower().split()
    nouns = {
        code: {"singular": cells[code], "gender": gender.lower(), "plural": cells.get(f"{code}_plural") or None}
        for header, gender in cells.items()
        if (code := header.removesuffix("_gender")) != header and cells.get(code)
    }
    return Sense.model_validate(
        {
            "word": word,
            "name": cells.get("name") or word,
            "description": cells.get("description", ""),
            "nouns": nouns,
            "kind": " ".join(tag for tag in tags if tag != "sure") or "thing",
            "sure": "sure" in tags,
            "share": cells.get("share", "").rstrip("% ").replace(",", ".") or None,
            "covered": cells.get("covered", "").lower().split(),
            "examples": cells.get("examples", ""),
            "cues": cells.get("cues", "").lower().split(),
        }
    )


class Rival(Value):
    sense: str
    translation: str
    confidence: float


class Choice(Value):
    """The sense that was taken for one word of the source."""

    word: str
    occurrence: int = 1  # of that word in the text, which ``senses`` names as 'crane#2'
    sense: str | None  # None where nothing decided, and the model chose by itself
    translation: str | None
    by: Literal["photo", "text", "lexicon", "user", "model"]
    confidence: float | None  # from 0 to 1
    rivals: tuple[Rival, ...] = ()  # the word's other senses, most probable first
    # Where the photo decided: the place of the region that told, in its record. The first is the whole photo.
    region: Annotated[int | None, Field(exclude_if=lambda region: region is None)] = None
