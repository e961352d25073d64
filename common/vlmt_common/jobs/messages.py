"""What a job is, how far it has come, and the one message that workers are sent."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from vlmt_common.messages import Stage, TrainProgress
from vlmt_common.pipelines.base import Part
from vlmt_common.value import Value

ID_PATTERN = r"^[0-9a-f]{12}$"
Id = Annotated[str, Field(pattern=ID_PATTERN)]
Count = Annotated[int, Field(ge=0)]
State = Literal["submitting", "running", "done", "failed", "cancelled"]


class JobSpec(Value):
    """All that is fixed at submission, apart from the items."""

    id: Id
    work: dict[str, JsonValue]  # of its pipeline's ``work_type``
    photo_folders: dict[Part, Sequence[str]] = {}
    note: JsonValue = None
    submitted_at: float


class Progress(Value):
    """The part of a job that changes."""

    state: State = "submitting"
    round: int = 0  # raised by each retry, which makes every earlier task stale
    chunks: int = 0
    total: int = 0
    done: int = 0
    failed: int = 0
    missing_photos: int = 0  # training rows that name a photo and go without
    training: TrainProgress | None = None
    pace: tuple[tuple[float, int], ...] = ()  # the latest readings of the clock and of the items dealt with
    error: str | None = None
    finished_at: float | None = None

    @property
    def finished(self) -> bool:
        return self.state not in ("submitting", "running")


class Task(Value):
    """Names one stage of one chunk. It carries no data, so losing or repeating it is harmless."""

    home: Id
    job: Id
    round: Count
    chunk: Count
    stage: Stage

    @property
    def key(self) -> str:
        return f"{self.job}.{self.round}.{self.chunk}.{self.stage}"


class JobStatus(Value):
    """``done`` and ``failed`` do not overlap. A training job counts rows while it finds their photos, then steps."""

    id: str
    kind: str
    state: State
    finished: bool
    unit: Literal["photos", "rows", "steps"]
    total: int
    done: int
    failed: int
    rate: float | None = None  # units a second, lately
    seconds_left: float | None = None
    training: TrainProgress | None = None
    missing_photos: int = 0
    error: str | None = None
    messages: list[str] = []
    note: JsonValue = None
    submitted_at: float
    finished_at: float | None = None
