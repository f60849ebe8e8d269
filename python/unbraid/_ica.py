"""Independent component analysis."""

from collections.abc import Iterable
from typing import Any, Literal

from . import _core
from ._arrays import matrix
from ._channels import with_samples
from ._separator import Separator
from ._types import Array, Observer, Seed


class ICA(Separator):
    """Pulls channels apart into independent sources, with no tuning.

    `X` is an array of (samples, channels), a data frame or a `Recording`. Named channels are
    matched by name, and times and triggers among them are never mixed in. The fit finds the data's
    rank, looks past drift, and leaves out missing samples and bursts; it warns of what it did.
    Sources have unit variance and come strongest first.

    Parameters
    ----------
    n_components : int, optional
        By default the data's rank.
    method : {"auto", "fastica", "picard", "online", "kurtosis", "fixed"}
        "auto" is maximum likelihood with a density learned for each source. The last three make
        one pass with a rule of `OnlineICA`.
    random_state : int, NumPy generator or None
        One seed gives the same result for any number of threads.
    rate : float, optional
        Samples per second, for data that does not say. It tells what counts as drift or a blink.
    max_iter : int, optional
    tol : float, optional
        When to stop; each method has its own measure and default.
    n_jobs : int, optional
        The most threads to use; by default ``OMP_NUM_THREADS``, or one for each core.
    verbose : bool or callable
        Print progress, or call this with (stage, done, total).

    Attributes
    ----------
    components_ : array of (components, channels)
        The sources are ``(X - mean_) @ components_.T``.
    mixing_ : array of (channels, components)
    mean_ : array of (channels,)
    variance_share_ : array of (components,)
        Each component's share of a channel's variance, averaged over the channels.
    n_components_, rank_, n_iter_ : int
    converged_ : bool
    left_out_ : list of (start, stop)
        The spans of samples that the fit did not see.
    notes_ : list of str
    """

    components_: Array
    mixing_: Array
    mean_: Array
    variance_share_: Array
    n_components_: int
    rank_: int
    n_iter_: int
    converged_: bool
    left_out_: list[tuple[int, int]]

    def __init__(
        self,
        n_components: int | None = None,
        method: Literal["auto", "fastica", "picard", "online", "kurtosis", "fixed"] = "auto",
        random_state: Seed = 0,
        *,
        rate: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | Observer = False,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.random_state = random_state
        self.rate = rate
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> "ICA":
        """Find the unmixing of `X`; `y` is ignored."""
        samples, labels = self._first_samples(X)
        self._adopt(_core.Separator.fit(self, samples, self._rate(X)))
        self._tell(self.notes_, self.converged_)
        return self

    def transform(self, X: Any) -> Array:
        """The sources, as (samples, components). A missing sample is missing in all of them."""
        model: _core.Separator = self._fitted()
        return model.sources(self, self._samples(X))

    def inverse_transform(self, X: Any) -> Array:
        """The channels that these sources add up to."""
        model: _core.Separator = self._fitted()
        return model.mix(self, matrix(X, "(samples, components)"))

    def remove(self, X: Any, components: Iterable[int] = ()) -> Any:
        model: _core.Separator = self._fitted()
        return with_samples(X, self._labels(), model.remove(self, self._samples(X), list(components)))

    def _adopt(self, model: _core.Separator) -> None:
        vars(self).update(model.attributes(), _model=model)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_
