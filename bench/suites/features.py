"""Mel bands and LPC cepstra. Quality is the largest difference from the peer's values."""

from typing import Any

import librosa
import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy import signal

from harness import Bench

# Seconds, rate, frame length, hop and bands.
INPUTS = [(0.7, 8_000, 256, 80, 23), (600, 16_000, 512, 160, 40), (180, 44_100, 2_048, 441, 128)]
ORDER = 12


def mel(sound: NDArray[Any], rate: int, length: int, hop: int, bands: int) -> NDArray[Any]:
    powers = librosa.feature.melspectrogram(
        y=sound, sr=rate, n_fft=length, hop_length=hop, n_mels=bands, center=False
    )
    return np.asarray(librosa.power_to_db(powers, top_db=None).T)


def lpcc(sound: NDArray[Any], length: int, hop: int) -> NDArray[Any]:
    """Levinson's recursion in NumPy, on all frames at once. librosa has only Burg's method."""
    frames = np.lib.stride_tricks.sliding_window_view(sound, length)[::hop] * np.hamming(length)
    lags = np.array([np.vecdot(frames[:, : length - k], frames[:, k:]) for k in range(ORDER + 1)])
    a, cepstra, error = np.zeros_like(lags), np.zeros_like(lags), lags[0]
    for n in range(1, ORDER + 1):
        a[n] = (lags[n] - (a[1:n] * lags[n - 1 : 0 : -1]).sum(0)) / error
        a[1:n] -= a[n] * a[n - 1 : 0 : -1]
        error = error * (1 - a[n] ** 2)
    for n in range(1, ORDER + 1):
        cepstra[n] = a[n] + np.arange(1, n) @ (cepstra[1:n] * a[n - 1 : 0 : -1]) / n
    return cepstra[1:].T


def compare(
    bench: Bench, kind: str, seconds: float, rate: int, length: int, hop: int, count: int
) -> None:
    noise = np.random.default_rng(0).standard_normal(int(seconds * rate))
    sound = signal.lfilter([0.05], [1, -1.2, 0.7], noise).astype(np.float32)
    source, target = bench.scratch / "sound.wav", bench.scratch / "frames.npy"
    soundfile.write(source, sound, rate, "FLOAT")
    work, name = ("Mel bands", "librosa") if kind == "mel" else ("LPC cepstra", "NumPy")

    def theirs(sound: NDArray[Any]) -> NDArray[Any]:
        return mel(sound, rate, length, hop, count) if kind == "mel" else lpcc(sound, length, hop)

    def gap(frames: NDArray[Any]) -> str:
        return f"{np.abs(frames - expected).max():.0e}"

    expected, given = theirs(sound), f"{seconds} s at {rate} Hz, {count} values"
    settings = {"frame_length": length, "hop_length": hop, "emphasis": 0.0}
    settings["n_bands" if kind == "mel" else "order"] = count
    rust = bench.rust(
        f"features/{kind}", signal=sound, rate=rate, length=length, hop=hop, count=count
    )
    ours = [
        rust.map(lambda results: results["frames"]),
        bench.python(lambda: getattr(bench.unbraid.features, kind)(sound, rate, **settings)),
    ]
    bench.row(work, given, ours, [bench.peer(name, lambda: theirs(sound))], gap)

    options = ["--kind", kind, "--frame", length, "--hop", hop, "--bands", count, "--emphasis", 0]
    command = bench.command("features", source, "-o", target, *options)
    command = command.map(lambda _: np.load(target))
    peer = bench.peer(
        name, lambda: np.save(target, theirs(soundfile.read(source, dtype="float32")[0]))
    )
    peer, library = peer.map(lambda _: expected), "librosa.feature" if kind == "mel" else "numpy"
    for other in (peer, bench.started(peer, "soundfile", library)):
        bench.row(f"{work}, file to file", given, [command], [other], gap)


def run(bench: Bench) -> None:
    for seconds, rate, length, hop, bands in INPUTS[: 1 if bench.quick else None]:
        if bench.wants("Mel bands"):
            compare(bench, "mel", seconds, rate, length, hop, bands)
        if bench.wants("LPC cepstra") and length <= 512:
            compare(bench, "lpcc", seconds, rate, length, hop, ORDER)
