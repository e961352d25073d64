"""SigLIP's space, which photos and sentences share. A change here, or to the labels, makes a new store.

It is in common because both services make its records: the extractor from photos, and the translator from sentences.
"""

from vlmt_common.siglip.labels import CLASSES, COLOURS
from vlmt_common.store.space import DetectorSpec, FeatureSpace

NAME = "siglip"
# Twice the download of the first SigLIP, but it matches captions a little better (benchmarks/siglip_checkpoint.py).
WEIGHTS = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
SIZE = 224
WIDTH = 768

SPACE = FeatureSpace(
    source=NAME,
    identity={"weights": f"{WEIGHTS}@{REVISION}", "resize": f"squashed to {SIZE} px", "algorithm": 1},
    detector=DetectorSpec(name=NAME, size=SIZE),
    feature_width=WIDTH,
    max_regions=2,
    classes=CLASSES,
    attributes=COLOURS,
)


def is_siglip(space: FeatureSpace | None) -> bool:
    """Whether its records begin with the whole photo's embedding, as this detector's and the default's do."""
    if space is None or space.detector is None:
        return False
    return space.identity.get("embedding", space.identity) == SPACE.identity
