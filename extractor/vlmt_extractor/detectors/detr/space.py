"""What DETR's features are. A change here, or to what it describes, makes a new store."""

from vlmt_common.errors import VlmtError
from vlmt_common.store.space import DetectorSpec, FeatureSpace

WEIGHTS = "facebook/detr-resnet-50"
REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
DEFAULT_SIZE = 320  # chosen with benchmarks/detector_size.py
MAX_ENLARGEMENT = 2.0

COLOURS = ("black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
# COCO's categories by id, as in the weights' configuration.
CLASSES = tuple(
    "N/A,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,street sign,"  # noqa: SIM905
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,hat,backpack,umbrella,"
    "shoe,eye glasses,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,"
    "skateboard,surfboard,tennis racket,bottle,plate,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,"
    "orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,mirror,dining table,window,desk,"
    "toilet,door,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,blender,book,"
    "clock,vase,scissors,teddy bear,hair drier,toothbrush".split(",")
)


def describe(spec: DetectorSpec) -> FeatureSpace:
    if spec.weights or spec.labels:
        raise VlmtError("--weights and --labels are for the butd detector: add --detector butd, or leave them out.")
    size = spec.size or DEFAULT_SIZE
    return FeatureSpace(
        source="detr",
        identity={
            "weights": f"{WEIGHTS}@{REVISION}",
            "resize": f"area of {size} px squared, enlarged at most {MAX_ENLARGEMENT:g} times, sides in steps of 32",
            "pooling": "mean of the covered ResNet cells",
            "algorithm": 1,
        },
        detector=DetectorSpec(name="detr", size=size),
        classes=CLASSES,
        attributes=COLOURS,
    )


def input_size(width: int, height: int, size: int) -> tuple[int, int]:
    """A fixed area makes every photo cost the same, and steps of 32 fill the ResNet's cells exactly."""
    scale = min(size / (width * height) ** 0.5, MAX_ENLARGEMENT)
    wide, high = (min(max(round(side * scale / 32) * 32, 32), max(3 * size, 32)) for side in (width, height))
    return wide, high
