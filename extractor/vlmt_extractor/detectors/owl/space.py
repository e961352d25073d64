"""What the default detector's features are. The translator reads their labels, so they are defined in common."""

from functools import partial

from vlmt_common import owl
from vlmt_extractor.detectors import describe_fixed

describe = partial(describe_fixed, owl.SPACE)
