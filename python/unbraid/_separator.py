"""What the estimators that separate have in common."""

from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from ._arrays import is_borrowable
from ._channels import samples_of, sensors_of
from ._errors import InputError
from ._estimator import Estimator
from ._recording import Recording
from ._types import Array


class Separator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    rate: float | None

    def _first_samples(self, X: Any) -> tuple[Array, list[str] | None]:
        """The channels of `X` that a new fit takes, and their labels."""
        self._forget()
        labels = sensors_of(X)
        samples = samples_of(X, labels)
        if samples.shape[1] == 1:
            raise InputError("X has 1 feature(s), but separation needs at least 2 channels")
        if not len(samples):
            raise InputError(f"X has no samples (shape={samples.shape})")
        self._set_columns(samples.shape[1], labels)
        return samples, labels

    def _samples(self, X: Any) -> Array:
        """The channels of `X` that the model was fitted on."""
        if not (is_borrowable(X) and X.ndim == 2):
            X = samples_of(X, self._labels())
        self._check_width(X.shape[1])
        return X  # type: ignore[no-any-return]

    def _labels(self) -> list[str] | None:
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _rate(self, X: Any) -> float | None:
        return X.rate if isinstance(X, Recording) and X.rate is not None else self.rate

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
