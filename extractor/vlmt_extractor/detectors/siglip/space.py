"""What this detector's features are. The translator makes them from sentences too, so they are defined in common."""

from functools import partial

from vlmt_common import siglip
from vlmt_extractor.detectors import describe_fixed

describe = partial(describe_fixed, siglip.SPACE)
