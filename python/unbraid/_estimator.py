"""What all estimators share: seeds, progress, notes, pickling and saving."""

import sys
import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from . import _core
from ._errors import DataWarning, InputError, ParameterError
from ._types import Observer, Path, Seed


class Estimator(BaseEstimator):
    """Rust reads the parameters from the attributes, and the fitted state is `_model`."""

    random_state: Seed
    n_jobs: int | None
    verbose: bool | Observer
    _model: Any

    def save(self, path: Path) -> None:
        """Write the fitted model, for `unbraid.load` and for the ``unbraid`` command."""
        _core.save(path, self._fitted().to_bytes())

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_model" in state:
            state["_model"] = self._model.to_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_model" in state:
            state = state | {"_model": _core.from_bytes(state["_model"])}
        super().__setstate__(state)

    def _fitted(self) -> Any:
        try:
            return self._model
        except AttributeError:
            name = type(self).__name__
            raise NotFittedError(f"this {name} is not fitted yet; call fit first") from None

    def _forget(self) -> None:
        """Drop the last fit, so that a new one that fails leaves nothing stale."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_model"]:
            delattr(self, name)

    def _set_columns(self, count: int, names: list[str] | None) -> None:
        self.n_features_in_ = count
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _check_width(self, found: int) -> None:
        wanted = getattr(self, "n_features_in_", found)
        if found != wanted:
            name = type(self).__name__
            raise InputError(
                f"X has {found} features, but {name} is expecting {wanted} features as input"
            )

    def _tell(self, notes: list[str], converged: bool = True) -> None:
        self.notes_ = notes
        if notes:
            category = DataWarning if converged else ConvergenceWarning
            warnings.warn("\n".join(notes), category, stacklevel=3)

    def _seed(self) -> int:
        state = self.random_state
        if isinstance(state, int | np.integer) and 0 <= state < 2**64:
            return int(state)
        if state is None or isinstance(state, np.random.RandomState | np.random.Generator):
            return int.from_bytes((state or np.random).bytes(8), "little")
        raise ParameterError(
            f"random_state must be a whole number from 0, a NumPy generator or None, not {state!r}"
        )

    def _observer(self) -> Observer | None:
        if callable(self.verbose):
            return self.verbose
        return _print_progress if self.verbose else None


def _print_progress(stage: str, done: int, total: int) -> None:
    print(f"{stage}: {done} of at most {total}", file=sys.stderr, flush=True)
