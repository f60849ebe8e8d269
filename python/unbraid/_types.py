from collections.abc import Callable
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating[Any]]
Band: TypeAlias = tuple[float | None, float | None]
Path: TypeAlias = str | PathLike[str]
#: Called with the stage of a fit, the units of work done, and the most that there can be.
Observer: TypeAlias = Callable[[str, int, int], object]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
