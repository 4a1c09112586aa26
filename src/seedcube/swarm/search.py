"""What the optimisers give back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


class Search(NamedTuple):
    position: Vector  # the best found
    history: Vector  # the least cost so far: at the start, and after each iteration

    @property
    def cost(self) -> float:
        return float(self.history[-1])
