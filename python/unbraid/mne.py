"""Fits for MNE-Python. Needs the ``mne`` extra."""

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
    data = ica._do_proj(data)
    fitted = ICA(n_components, **settings).fit(data.T)

    scale = ica.pre_whitener_
    _set_matrices(ica, fitted.components_ * scale.T, fitted.mixing_ / scale)
    ica.pca_mean_ = fitted.mean_ / scale[:, 0]
    ica.n_components, ica.n_iter_, ica.n_samples_ = n_components, fitted.n_iter_, int(present.sum())
    ica._update_ica_names()
    return ica


def _picked(info: mne.Info, picks: Any) -> mne.Info:
    """The description of the channels that MNE's own fit would use."""
    picked = mne.pick_info(info, mne._fiff.pick._picks_to_idx(info, picks, with_ref_meg=False))
    with picked._unlock():
        picked["comps"] = []
    return picked


def _set_matrices(ica: mne.preprocessing.ICA, unmixing: Array, mixing: Array) -> None:
    """Store an unmixing as MNE does: square, on the first rows of an orthonormal basis.

    The other rows complete the basis, so that whatever the components do not cover passes through
    ``apply`` unchanged.
    """
    count, channels = unmixing.shape
    left, gains, basis = np.linalg.svd(unmixing)
    ica.n_components_, ica.pca_components_ = count, basis
    ica.pca_explained_variance_ = np.pad(gains**-2.0, (0, channels - count))
    ica.unmixing_matrix_ = left * gains
    ica.mixing_matrix_ = np.linalg.inv(ica.unmixing_matrix_)
