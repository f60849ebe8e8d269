"""Pull multichannel recordings apart into their sources, and learn to find rare events in them.

Arrays are (samples, channels), as in scikit-learn.
"""

# ruff: noqa: F401
from ._core import VERSION as __version__

# Names load on first use, so that the command starts without NumPy, and `read` without
# scikit-learn. Type checkers take this flag for `typing.TYPE_CHECKING`, which is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import features, lsl, metrics, mne
    from ._classifier import Classifier
    from ._detector import Detector, Event, Score
    from ._errors import (
        DataWarning,
        DivergenceError,
        FormatError,
        InputError,
        ParameterError,
        UnbraidError,
    )
    from ._hearts import Heart, beats
    from ._ica import ICA
    from ._iva import IVA
    from ._load import load
    from ._online import OnlineICA
    from ._recording import Annotation, Recording, read, write

__all__ = [
    "ICA",
    "IVA",
    "Annotation",
    "Classifier",
    "DataWarning",
    "Detector",
    "DivergenceError",
    "Event",
    "FormatError",
    "Heart",
    "InputError",
    "OnlineICA",
    "ParameterError",
    "Recording",
    "Score",
    "UnbraidError",
    "beats",
    "features",
    "load",
    "metrics",
    "read",
    "write",
]
_SUBMODULES = ("features", "lsl", "metrics", "mne")
# The lightest come first.
_HOMES = ("_errors", "_recording", "_hearts", "_detector", "_load")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in _SUBMODULES:
            return import_module(f".{name}", __name__)
        for home in _HOMES if name in __all__ else ():
            if hasattr(module := import_module(f".{home}", __name__), name):
                return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
