"""Independent vector analysis."""

from typing import Any

from . import _core
from ._separator import Separator
from ._types import Array, Observer


class IVA(Separator):
    """Separates talkers whose sound reaches the microphones with delays and echoes.

    `X` is sound as an array of (samples, microphones) or a `Recording`. Each source comes out as
    the first microphone heard it. The result involves no chance, so there is no seed.

    Parameters
    ----------
    n_sources : int, optional
        The number of talkers, up to the number of microphones; by default found from the data.
    rate : float, optional
        Samples per second, for data that does not say. Without it the frames suit 8 to 22 kHz.
    n_jobs : int, optional
        The most threads to use; by default ``OMP_NUM_THREADS``, or one for each core.
    verbose : bool or callable
        Print progress, or call this with (stage, done, total).

    Attributes
    ----------
    n_sources_ : int
    """

    def __init__(
        self,
        n_sources: int | None = None,
        *,
        rate: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | Observer = False,
    ) -> None:
        self.n_sources = n_sources
        self.rate = rate
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> "IVA":
        """Find the filters that undo the room; `y` is ignored."""
        self._adopt(_core.Separator.fit_iva(self, *self._first_samples(X)))
        return self

    def transform(self, X: Any) -> Array:
        """The talkers, as (samples, sources)."""
        return self._batch().sources(self, self._samples(X), self._rate(X))

    def _adopt(self, model: Any) -> None:
        super()._adopt(model)
        self.n_sources_ = self._n_features_out

    @classmethod
    def _wrap(cls, model: _core.Separator) -> "IVA":
        self = cls(rate=model.rate)
        self._adopt(model)
        return self
