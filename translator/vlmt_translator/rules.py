"""The version of all that vlmt does to a sentence beside the model, which is part of its key in the memory."""

from functools import cache
from pathlib import Path

import vlmt_common
from vlmt_common.files import file_digest
from vlmt_common.value import fingerprint

_OWN = (
    "text/*.py",
    "lexicon/*.py",
    "tagger/*.py",
    "tagger/*.safetensors",
    "inference/rows.py",
    "inference/biasing.py",
    "llm/*.py",
)
# The lexicon's nouns and the phrasebook count only for the sentences that have them.
_COMMON = ("text/*.py", "lexicon/*.py", "lexicon/terms.tsv")


@cache
def rules_version() -> str:
    """A hash of their files, so that no release can change them and keep what they made."""
    roots = ((Path(__file__).parent, _OWN), (Path(vlmt_common.__file__).parent, _COMMON))
    files = (file for root, patterns in roots for pattern in patterns for file in sorted(root.glob(pattern)))
    return fingerprint([*map(file_digest, files)])
