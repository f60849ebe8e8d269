"""A classifier for classes of very unequal size."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _core
from ._arrays import column_names
from ._errors import InputError
from ._estimator import Estimator
from ._examples import examples, has_missing
from ._types import Array, Observer, Seed


class Classifier(ClassifierMixin, Estimator):
    """Small neural networks that learn rare classes, with no tuning.

    Tables need no preparation: arrays and data frames may hold missing values, text categories and
    any scale, and the columns of a data frame are matched by name. Examples may also be an array of
    (examples, frames, bands), a list of (frames, bands) arrays of any lengths, or a list of sound
    clips, as `Recording` or paths.

    Parameters
    ----------
    network : {"mlp", "tdnn"}, optional
        By default an MLP for tables, and a time-delay network for sequences and clips.
    balance : {"auto", "bisector", "repeat", "none"}
        How classes of unequal size are treated. "bisector" takes steps that lower every class's
        error at once, and "repeat" reuses rare examples until the classes are equal.
    recipe : {"auto", "paper"}
        "paper" is the published set-up: sigmoids, squared error and full batches.
    random_state : int, NumPy generator or None
        One seed gives the same model for any number of threads.
    hidden : sequence of int, optional
        The units in each hidden layer.
    learning_rate : float, optional
    target_error : float, optional
        Stop once the training error of every class is at most this.
    max_epochs : int, optional
    n_jobs : int, optional
        The most threads to use; by default ``OMP_NUM_THREADS``, or one for each core.
    verbose : bool or callable
        Print progress, or call this with (stage, done, total).

    Attributes
    ----------
    classes_ : array
    n_epochs_ : int
    converged_ : bool
        False if a target error was not reached.
    notes_ : list of str
        What to know of the fit, such as columns that were left out as identifiers.
    """

    def __init__(
        self,
        network: Literal["mlp", "tdnn"] | None = None,
        balance: Literal["auto", "bisector", "repeat", "none"] = "auto",
        recipe: Literal["auto", "paper"] = "auto",
        random_state: Seed = 0,
        *,
        hidden: Sequence[int] | None = None,
        learning_rate: float | None = None,
        target_error: float | None = None,
        max_epochs: int | None = None,
        n_jobs: int | None = None,
        verbose: bool | Observer = False,
    ) -> None:
        self.network = network
        self.balance = balance
        self.recipe = recipe
        self.random_state = random_state
        self.hidden = hidden
        self.learning_rate = learning_rate
        self.target_error = target_error
        self.max_epochs = max_epochs
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike) -> "Classifier":
        """Learn the labels `y`, which may be numbers or text."""
        self._forget()
        form, content = examples(X)
        classes, labels = _numbered(y)
        names = [str(name) for name in classes]
        self._model, self.n_epochs_, self.converged_, notes = _core.Predictor.fit(
            self, form, content, names, labels
        )
        self.classes_ = classes
        if form in ("rows", "table"):
            self._set_columns(content.shape[1] if form == "rows" else len(content), column_names(X))
        self._tell(notes, self.converged_)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each example.

        Unless `balance` is "none", a mistake on a rare class weighs more in this choice, so it need
        not be the likeliest class.
        """
        labels = self._predict(X)[0]
        return self.classes_[labels]

    def predict_proba(self, X: Any) -> Array:
        """Probabilities, as (examples, classes), that match the classes' true frequencies."""
        return self._predict(X)[1]

    def _predict(self, X: Any) -> tuple[NDArray[np.uintp], Array]:
        model: _core.Predictor = self._fitted()
        form, content = examples(X)
        if form == "rows":
            self._check_width(content.shape[1])
        elif form == "table" and column_names(X) is None:
            self._check_width(len(content))
            names = model.columns or [name for name, _ in content]
            content = [(name, cells) for name, (_, cells) in zip(names, content, strict=True)]
        return model.predict(self, form, content)

    @classmethod
    def _wrap(cls, model: _core.Predictor) -> "Classifier":
        self = cls()
        self._model, self.classes_ = model, _parsed(model.classes)
        if model.columns is not None:
            self._set_columns(len(model.columns), model.columns)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.three_d_array = True
        return tags


def _numbered(y: Any) -> tuple[NDArray[Any], NDArray[np.uintp]]:
    """The classes in order, and each example's place among them."""
    if y is None:
        raise InputError("Classifier requires y to be passed, but the target y is None")
    if not (type(y) is np.ndarray and y.ndim == 1):
        y = column_or_1d(y, warn=True)
    if y.dtype.kind not in "iubU":
        if has_missing(y):
            raise InputError("Input y contains NaN or None; give those rows a label or remove them")
        check_classification_targets(y)
    classes, places = np.unique(y, return_inverse=True)
    return classes, places.astype(np.uintp)


def _parsed(names: list[str]) -> NDArray[Any]:
    """Saved classes are text; those that spell numbers or truth values become these again."""
    for parse in (int, float, "True".__eq__):
        try:
            values = [parse(name) for name in names]
        except ValueError:
            continue
        if [str(value) for value in values] == names:
            return np.array(values)
    return np.array(names, dtype=object)
