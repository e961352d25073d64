"""The default detector's records: the whole photo, then OWL-ViT's boxes, each with a feature in SigLIP's space.

A change here, or to the labels, makes a new store. It is in common because the translator reads the labels too.
"""

from vlmt_common import siglip
from vlmt_common.owl.labels import ATTRIBUTES, CLASSES
from vlmt_common.store.space import DetectorSpec, FeatureSpace

NAME = "owl"
WEIGHTS = "google/owlvit-base-patch32"
REVISION = "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
SIZE = 576  # it was trained at 768 px, which takes twice as long and boxes few more things

SPACE = FeatureSpace(
    source=NAME,
    identity={
        "weights": f"{WEIGHTS}@{REVISION}",
        "resize": f"squashed to {SIZE} px",
        "embedding": siglip.SPACE.identity,
        "pooling": "SigLIP's head, over the covered patches",
        "algorithm": 1,
    },
    detector=DetectorSpec(name=NAME, size=SIZE),
    feature_width=siglip.WIDTH,
    classes=CLASSES,
    attributes=ATTRIBUTES,
)
