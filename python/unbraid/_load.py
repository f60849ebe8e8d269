"""Saved models, as the estimators that they belong to."""

from . import _core
from ._classifier import Classifier
from ._detector import Detector
from ._ica import ICA
from ._iva import IVA
from ._online import OnlineICA
from ._types import Path


def load(path: Path) -> Classifier | Detector | ICA | IVA | OnlineICA:
    """Open a model that was saved by an estimator's ``save``, or by the ``unbraid`` command.

    The file holds what the model needs to work, and not the settings of its fit: parameters such as
    ``random_state`` have their defaults. Unlike a pickle, it cannot run code.
    """
    model = _core.load(path)
    if isinstance(model, _core.Predictor):
        return Classifier._wrap(model)
    if isinstance(model, _core.Detector):
        return Detector._wrap(model)
    if isinstance(model, _core.Stream):
        return OnlineICA._wrap(model)
    return IVA._wrap(model) if model.method == "iva" else ICA._wrap(model)
