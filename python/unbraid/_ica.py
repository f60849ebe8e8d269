"""Independent component analysis."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, cast

from numpy.typing import ArrayLike

from . import _core
from ._arrays import floats, matrix
from ._channels import head_of, take
from ._errors import ParameterError
from ._recording import Recording
from ._separator import Separator, numbers
from ._types import Array, Band, Observer, Seed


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
    band : (low, high), optional
        A zero-phase filter in hertz, for the fit and for the sources. Either edge may be None.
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
        band: Band | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | Observer = False,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.random_state = random_state
        self.rate = rate
        self.band = band
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> "ICA":
        """Find the unmixing of `X`; `y` is ignored."""
        samples, rate, labels = self._first_samples(X)
        self._adopt(_core.Separator.fit_ica(self, samples, rate, labels))
        if (
            isinstance(X, Recording)
            and "audio" in X.roles
            and _core.has_delays(self, samples, rate)
        ):
            self.notes_.insert(
                0, "Sound reaches the microphones with delays; only IVA undoes them."
            )
        self._tell(self.notes_, self.converged_)
        return self

    def transform(self, X: Any) -> Array:
        """The sources, as (samples, components). A missing sample is missing in all of them."""
        return self._batch().sources(self, self._samples(X), self._rate(X))

    def inverse_transform(self, X: Any) -> Array:
        """The channels that these sources add up to."""
        return self._batch().mix(self, matrix(X, "(samples, components)"))

    def remove(
        self,
        X: Any,
        components: int | Iterable[int] = (),
        *,
        like: str | Sequence[str] | ArrayLike | None = None,
        blinks: bool = False,
    ) -> Any:
        """`X` less what some components add to it, in the same form and unfiltered.

        The components are those given by number, by `find_like` and by `find_blinks`, together.
        With none the data comes back unchanged, as do the channels that were not fitted.
        """
        model = self._batch()
        components = numbers(components)
        several = isinstance(like, list | tuple) and all(isinstance(each, str) for each in like)
        for reference in cast(Any, like if several else () if like is None else [like]):
            components += self.find_like(X, reference)
        components += self.find_blinks(X) if blinks else []
        return self._restored(X, model.remove(self, self._samples(X), components))

    def find_like(self, X: Any, reference: str | ArrayLike) -> list[int]:
        """The components that follow a reference, such as an EOG or ECG, best first.

        The reference is the label of any channel of `X`, or a signal as long as `X`.
        """
        model = self._batch()
        samples = self._samples(X)
        if isinstance(reference, str):
            if (head := head_of(X)) is None:
                raise ParameterError("an array has no labels; pass the reference's samples instead")
            reference = take(X, _core.columns(head.labels, [reference]))[:, 0]
        if (signal := floats(reference)).ndim != 1:
            raise ParameterError("the reference must be one label or one signal, such as X[:, 0]")
        return model.most_like(self, samples, signal.astype(samples.dtype, copy=False))

    def find_blinks(self, X: Any) -> list[int]:
        """The components that hold eye blinks, if there are any. No EOG channel is needed."""
        model = self._batch()
        head = head_of(X)
        labels = (
            model.labels or [] if head is None else [head.labels[n] for n in model.columns(head)]
        )
        return model.blinks(self, self._samples(X), self._rate(X), labels)

    def _adopt(self, model: Any) -> None:
        super()._adopt(model)
        self.__dict__.update(model.attributes(), n_components_=self._n_features_out)

    @classmethod
    def _wrap(cls, model: _core.Separator) -> "ICA":
        self = cls(method=cast(Any, model.method), rate=model.rate, band=model.band)
        self._adopt(model)
        return self
