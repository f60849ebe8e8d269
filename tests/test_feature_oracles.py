"""Mel bands and LPC cepstra against librosa and SciPy."""

import librosa
import numpy as np
import pytest
from scipy import linalg, signal

from unbraid import features


@pytest.fixture
def sound():
    noise = np.random.default_rng(0).standard_normal(150_000)
    return signal.lfilter([0.1], [1, -1.2, 0.7], noise)


@pytest.mark.parametrize(
    ("rate", "length", "hop", "bands", "low", "high"),
    [
        (16_000, 512, 160, 40, 0, None),
        (8_000, 201, 77, 13, 100, 3_500),
        (44_100, 2_048, 512, 128, 20, None),
    ],
)
def test_mel_bands_are_librosas(sound, rate, length, hop, bands, low, high):
    # librosa's triangles on SciPy's spectra: librosa's own transform takes long to compile.
    triangles = librosa.filters.mel(sr=rate, n_fft=length, n_mels=bands, fmin=low, fmax=high)
    frames = np.lib.stride_tricks.sliding_window_view(sound, length)[::hop]
    expected = np.abs(np.fft.rfft(frames * signal.get_window("hann", length))) ** 2 @ triangles.T
    settings = dict(
        n_bands=bands, frame_length=length, n_fft=length, hop_length=hop, low=low, high=high
    )
    powers = features.mel(sound, rate, decibels=False, **settings)
    np.testing.assert_allclose(powers, expected, rtol=1e-3)
    levels = features.mel(sound, rate, **settings)
    np.testing.assert_allclose(levels, 10 * np.log10(expected), atol=5e-3)
    normalised = features.mel(sound, rate, normalise=True, **settings)
    np.testing.assert_allclose(
        normalised, np.maximum(1 + (levels - levels.max()) / 60, 0), atol=1e-6
    )


@pytest.mark.parametrize("order", [1, 12, 19])
def test_cepstra_are_those_of_the_all_pole_spectrum(sound, order):
    found = features.lpcc(sound, 8_000, order=order)
    emphasised = signal.lfilter([1, -0.97], [1], sound)
    for frame in range(0, len(found), 41):
        samples = emphasised[80 * frame : 80 * frame + 200] * signal.windows.hamming(200)
        lags = np.correlate(samples, samples, "full")[199 : 200 + order]
        predictor = linalg.solve_toeplitz(lags[:-1], lags[1:])
        log_spectrum = -np.log(np.abs(np.fft.rfft(np.r_[1, -predictor], 8_192)))
        expected = 2 * np.fft.irfft(log_spectrum)[1 : order + 1]
        np.testing.assert_allclose(found[frame], expected, atol=1e-4)
    normalised = features.lpcc(sound, 8_000, order=order, normalise=True)
    np.testing.assert_allclose(
        normalised, (found - found.min(0)) / np.ptp(found, axis=0), atol=1e-6
    )
