"""A few seeds that stand for many."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


def even_sample(labels: ArrayLike, most: int) -> NDArray[np.intp]:
    """At most `most` row numbers, ascending and always the same, taken from the classes in turn."""
    shuffled = pd.Series(np.asarray(labels)).sample(frac=1, random_state=0)
    turns = shuffled.groupby(shuffled).cumcount()
    return np.sort(turns.sort_values(kind="stable").index[:most].to_numpy())
