"""Array types. Comments give shapes in these letters:

T frames, D feature dimensions, C Gaussians, R factors, U utterances, S speakers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

LANES = 64  # floats that a kernel works on at once
