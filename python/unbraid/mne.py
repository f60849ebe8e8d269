"""Fits for MNE-Python. Needs the ``mne`` extra."""

import warnings
from typing import Any

import mne
import numpy as np

from ._ica import ICA
from ._types import Array

__all__ = ["fit_ica"]


def fit_ica(
    inst: mne.io.BaseRaw | mne.BaseEpochs,
    n_components: int | None = None,
    *,
    picks: Any = None,
    reject_by_annotation: bool = True,
    **settings: Any,
) -> mne.preprocessing.ICA:
    """Fit `unbraid.ICA` to raw data or epochs, and return it as MNE's own ICA.

    Parameters
    ----------
    inst : mne.io.Raw or mne.Epochs
        The data; it is not changed.
    n_components : int, optional
        How many components to fit; by default as many as the data's rank.
    picks : optional
        The channels, in any form that MNE takes; by default all data channels that are not marked
        bad. Types may be mixed.
    reject_by_annotation : bool
        Whether to leave out the spans of raw data whose annotations start with "bad".
    **settings
        Passed to `unbraid.ICA`, such as ``method``, ``random_state`` and ``n_jobs``.
    """
    if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
        raise TypeError(f"fit_ica takes Raw or Epochs, not {type(inst).__name__}")
    info = _picked(inst.info, picks)
    columns = [inst.ch_names.index(name) for name in info.ch_names]
    raw = isinstance(inst, mne.io.BaseRaw)
    if raw:
        # As gaps, bad spans leave no seams for the drift filter to ring at.
        data = inst.get_data(columns, reject_by_annotation="NaN" if reject_by_annotation else None)
        settings.setdefault("rate", info["sfreq"])
    else:
        data = np.hstack(inst.get_data(columns))
    present = np.isfinite(data).all(axis=0)

    # MNE has no public way to take in a fit, so this fills in what its own importers do. Of the
    # names that it accepts, "picard" is the closest to all of ours.
    ica = mne.preprocessing.ICA(method="picard")
    ica.info, ica.ch_names = info, info.ch_names
    ica.current_fit, ica.reject_ = ("raw", None) if raw else ("epochs", inst.reject)
    ica._compute_pre_whitener(data if present.all() else data[:, present])
    fitted, mixing, ica.pca_mean_ = _fit(ica._pre_whiten(data).T, n_components, settings)
    _set_matrices(ica, mixing)
    ica.n_components, ica.n_iter_, ica.n_samples_ = n_components, fitted.n_iter_, int(present.sum())
    ica._update_ica_names()
    return ica


def _picked(info: mne.Info, picks: Any) -> mne.Info:
    """The description of the channels that MNE's own fit would use."""
    picked = mne.pick_info(info, mne._fiff.pick._picks_to_idx(info, picks, with_ref_meg=False))
    with picked._unlock():
        picked["comps"] = []
    return picked


def _fit(X: Array, n_components: int | None, settings: dict[str, Any]) -> tuple[ICA, Array, Array]:
    """The fit, with its mixing matrix and mean for the channels of `X`."""
    if isinstance(n_components, int | np.integer) and n_components > 1:
        # MNE can only hold a reduction that is orthogonal in its own scaling of the channels. One
        # FastICA step gives a square root of their covariance, free of drift and bursts.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            probe = ICA(**settings).set_params(method="fastica", max_iter=1).fit(X)
        if n_components < probe.rank_:
            axes = np.linalg.svd(probe.mixing_)[0][:, :n_components]
            fitted = ICA(**settings).fit(X @ axes)
            return fitted, axes @ fitted.mixing_, probe.mean_
    fitted = ICA(n_components, **settings).fit(X)
    return fitted, fitted.mixing_, fitted.mean_


def _set_matrices(ica: mne.preprocessing.ICA, mixing: Array) -> None:
    """Store a mixing as MNE does: square, on the first rows of an orthonormal basis.

    The other rows complete the basis, so that whatever the components do not cover passes through
    ``apply`` unchanged.
    """
    channels, count = mixing.shape
    basis, gains, rotation = np.linalg.svd(mixing)
    ica.n_components_, ica.pca_components_ = count, basis.T
    ica.pca_explained_variance_ = np.pad(gains**2, (0, channels - count))
    ica.mixing_matrix_, ica.unmixing_matrix_ = gains[:, None] * rotation, rotation.T / gains
