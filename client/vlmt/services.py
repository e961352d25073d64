"""The client's one way to the two services. Each function imports what it calls, so that commands start quickly."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vlmt_common.settings import Settings
    from vlmt_common.store import FeatureStore
    from vlmt_common.work import IngestReport, Scores
    from vlmt_extractor.published.files import FeatureFiles
    from vlmt_extractor.published.importing import Imported
    from vlmt_extractor.published.npy import Channels


def feature_files(paths: Sequence[Path], ids: Sequence[Path], channels: Channels | None) -> FeatureFiles:
    from vlmt_extractor.published.files import FeatureFiles

    return FeatureFiles(paths, ids, channels)


def import_features(
    settings: Settings,
    files: FeatureFiles,
    labels: Path | None,
    name: str,
    regions: int | None,
    replace: bool,
    advance: Callable[[], None],
) -> Imported:
    from vlmt_extractor.published import importing

    return importing.import_features(
        settings, files, labels=labels, name=name, regions=regions, replace=replace, advance=advance
    )


def export_features(
    store: FeatureStore, path: Path, labels: Path | None, replace: bool, advance: Callable[[], None]
) -> IngestReport:
    from vlmt_extractor.published import exporting

    return exporting.export_features(store, path, labels=labels, replace=replace, advance=advance)


def score(
    hypotheses: Sequence[str],
    references: Sequence[str],
    language: str,
    *,
    meteor: bool = True,
    paraphrases: Path | None = None,
) -> Scores:
    from vlmt_translator import scoring

    return scoring.score(hypotheses, references, language, meteor=meteor, paraphrases=paraphrases)
