"""Names for the kinds of array that pass between modules.

Positions are pixels from the top left corner of the picture, so the first pixel covers 0 to 1 and its centre is 0.5.
Time is seconds. Only readers and writers of files convert to anything else.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs do not keep an array's element type, so these two say what is meant rather than enforce it.
Image = NDArray[Any]
"""uint8, either (height, width) grey or (height, width, 3) BGR."""
Floats = NDArray[Any]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
