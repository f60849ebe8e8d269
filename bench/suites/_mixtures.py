"""The inputs and measures that the suites on separation share."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from subprocess import run
from typing import Any

import mne
import numpy as np
from numpy.typing import NDArray
from scipy.stats import differential_entropy

from harness import Bench, Timing

Array = NDArray[Any]


@dataclass
class Mixture:
    """Samples by channels, with the mixing of unit-variance sources where it is known."""

    name: str
    x: Array
    mixing: Array | None = None

    def quality(self, matrix: Array) -> str:
        if self.mixing is None:
            return f"gain {gain(matrix, self.x):.3f}"
        return f"Amari {amari(matrix, self.mixing):.2g}"


def mixed(sources: Array, random: np.random.Generator, name: str = "") -> Mixture:
    samples, channels = sources.shape
    mixing = random.uniform(-1, 1, (channels, channels)).astype(sources.dtype)
    name = name or f"{channels} × {samples:,}"
    return Mixture(name, sources @ mixing.T, mixing * sources[:100_000].std(axis=0))


def both_tails(channels: int, samples: int, seed: int = 0) -> Mixture:
    """Laplace and uniform sources by turns, in f32."""
    random, sources = np.random.default_rng(seed), np.empty((samples, channels), np.float32)
    for k in range(channels):
        sources[:, k] = random.uniform(-1, 1, samples) if k % 2 else random.laplace(size=samples)
    return mixed(sources, random)


def paper_sources(samples: int, random: np.random.Generator) -> Array:
    """The eight sources of Sun et al."""

    def symbols(length: int) -> Array:
        return np.repeat(random.choice([-1.0, 1.0], samples // length + 1), length)[:samples]

    def wave(hertz: Any, phase: float = 0) -> Array:
        return np.sin(2 * np.pi * (hertz * np.arange(samples) % 12_000 / 12_000 + phase))

    sources = [symbols(10), wave(1000), wave(600 + 200 * symbols(60)), np.sign(wave(280, 1e-9))]
    sources += [wave(48, 0.25), wave(900) * wave(40, 0.25), random.uniform(-1, 1, samples)]
    return np.column_stack([*sources, symbols(40) * wave(600)])


def read_eeg(bench: Bench, name: str) -> Any:
    """A recording as MNE's `Raw`, as recorded; None without the real data."""
    if name != "eeglab":
        path = bench.data(f"eeg/{name}.edf")
        return path and mne.io.read_raw_edf(path, preload=True, verbose=False)
    if not (path := bench.data("eeg/eeglab_data.fdt")):
        return None
    places = path.with_name("eeglab_chan32.locs").read_text().splitlines()
    info = mne.create_info([line.split()[-1] for line in places], 128, "eeg")
    return mne.io.RawArray(np.fromfile(path, "<f4").reshape(-1, 32).T * 1e-6, info, verbose=False)


def eeg(bench: Bench, name: str) -> Mixture | None:
    """A recording in microvolts, high-passed at 1 Hz."""
    if (raw := read_eeg(bench, name)) is None:
        return None
    return Mixture(
        name, np.ascontiguousarray(raw.filter(1, None, verbose=False).get_data().T * 1e6)
    )


def cross_talk(matrix: Array, mixing: Array) -> float:
    p = np.abs(matrix @ mixing)
    p /= np.linalg.norm(p, axis=1, keepdims=True)
    return float(sum((p.sum(axis) / p.max(axis) - 1).sum() for axis in (0, 1)))


def amari(matrix: Array, mixing: Array) -> float:
    return cross_talk(matrix, mixing) / (2 * len(mixing) * (len(mixing) - 1))


def gain(matrix: Array, x: Array) -> float:
    """The mutual information removed beyond symmetric whitening, in bits a sample."""

    def independence(w: Array) -> float:
        entropies = differential_entropy(w @ x.T, method="vasicek", base=2, axis=1)
        return float(np.linalg.slogdet(w)[1] / np.log(2) - entropies.sum())

    values, vectors = np.linalg.eigh(np.cov(x.T))
    return independence(matrix.astype(float)) - independence(vectors / np.sqrt(values) @ vectors.T)


def saved_matrix(bench: Bench, model: Path) -> Callable[[Any], Array]:
    return lambda _: bench.unbraid.load(model).components_


def script(bench: Bench, name: str, code: str, *arguments: object) -> Timing:
    """Time a peer as the command is timed: a process that goes from file to file."""
    line = [sys.executable, "-W", "ignore", "-c", code, *map(str, arguments)]
    timing = bench.peer(f"{name} script", lambda: run(line, check=True))
    return Timing(timing.name, timing.seconds, None, None)
