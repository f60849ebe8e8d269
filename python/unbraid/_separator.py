"""What the estimators that separate have in common."""

import warnings
import zlib
from dataclasses import replace
from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from . import _core
from ._arrays import is_borrowable, matrix
from ._channels import head_of, put, take
from ._errors import DataWarning, InputError, ParameterError
from ._estimator import Estimator
from ._recording import Recording
from ._types import Array, Path


class Separator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    rate: float | None
    _fitted_rate: float | None = None
    _fitted_on: tuple[int, int] | None = None

    def report(self, X: Any, path: Path, name: str = "a recording") -> None:
        """Write an HTML page on the sources of `X`, from which to decide what to remove."""
        model, samples = self._batch(), self._samples(X)
        if not isinstance(X, Recording):
            X = Recording(samples, self._rate(X), model.labels or [])
        fitted_here = _fingerprint(samples) == self._fitted_on
        _core.report(self, model, replace(X, rate=self._rate(X)), name, path, fitted_here)

    def _batch(self) -> _core.Separator:
        """The model that `transform` applies."""
        model: _core.Separator | _core.Stream = self._fitted()
        return model.frozen() if isinstance(model, _core.Stream) else model

    def _first_samples(self, X: Any) -> tuple[Array, float | None, list[str] | None]:
        """The channels of `X` that a new fit takes, with their rate and labels."""
        self._forget()
        if (head := head_of(X)) is None:
            samples, labels = matrix(X), None
        else:
            if not (columns := _core.sensors(head)):
                raise InputError(f"X has no sensors, only {', '.join(head.labels)}")
            samples, labels = take(X, columns), [head.labels[n] for n in columns]
            if len(columns) < len(head.labels) and not isinstance(X, Recording):
                others = ", ".join(label for n, label in enumerate(head.labels) if n not in columns)
                note = (
                    f"columns left out as times or triggers: {others}; rename any that is a sensor"
                )
                warnings.warn(note, DataWarning, stacklevel=3)
        if samples.shape[1] == 1:
            raise InputError("X has 1 feature(s), but separation needs at least 2 channels")
        self._fitted_rate, self._fitted_on = self._given_rate(X), _fingerprint(samples)
        return samples, self._fitted_rate, labels

    def _adopt(self, model: _core.Separator | _core.Stream) -> None:
        self._model = model
        self._n_features_out, channels = model.shape
        self._set_columns(channels, model.labels)

    def _columns(self, X: Any) -> list[int] | None:
        """The places of the model's channels in `X`, if it has names."""
        return None if (head := head_of(X)) is None else self._fitted().columns(head)

    def _samples(self, X: Any) -> Array:
        """The channels of `X` that the model takes."""
        if not (is_borrowable(X) and X.ndim == 2):
            X = matrix(X) if (columns := self._columns(X)) is None else take(X, columns)
        self._check_width(X.shape[1])
        return X  # type: ignore[no-any-return]

    def _restored(self, X: Any, samples: Array) -> Any:
        """New `samples` for the model's channels, in the form of `X` and with its others."""
        columns = None if is_borrowable(X) else self._columns(X)
        return samples if columns is None else put(X, columns, samples)

    def _rate(self, X: Any) -> float | None:
        return self._given_rate(X) or self._fitted_rate

    def _given_rate(self, X: Any) -> float | None:
        return X.rate if isinstance(X, Recording) and X.rate is not None else self.rate

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _fingerprint(samples: Array) -> tuple[int, int]:
    """Enough to tell the data of a fit from other data, without a pass over it."""
    return len(samples), zlib.crc32(samples[:: 1 + len(samples) // 16].tobytes())


def numbers(components: Any) -> list[int]:
    """One component number, or several, as a list."""
    listed = list(components) if hasattr(components, "__iter__") else [components]
    for number in listed:
        if not hasattr(number, "__index__") or isinstance(number, bool) or number < 0:
            raise ParameterError(f"components are numbered from 0, not {components!r}")
    return listed
