"""Talkers in a room, against pyroomacoustics' AuxIVA; and filters, against SciPy."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile
from numpy.typing import NDArray
from scipy import signal

from harness import Bench

Array = NDArray[np.float64]

# Talkers, microphones, reverberation time, rate and seconds.
ROOMS = [(2, 2, 0.2, 8_000, 5), (2, 2, 0.35, 16_000, 15), (2, 4, 0.3, 8_000, 15)]
ROOMS += [(3, 3, 0.25, 8_000, 20), (3, 6, 0.4, 16_000, 60)]
SPEAKERS = ["jackson", "yweweler", "george"]


def si_sdr(sources: Array, images: Array) -> float:
    """The mean over the talkers, in the best order."""
    likeness = (sources.T @ images) ** 2 / np.outer((sources**2).sum(0), (images**2).sum(0))
    ratios, talkers = 10 * np.log10(likeness / (1 - likeness)), range(images.shape[1])
    orders = permutations(range(sources.shape[1]), len(talkers))
    return max(float(ratios[order, talkers].mean()) for order in orders)


def auxiva(mix: Array, talkers: int, rate: int) -> Array:
    """30 iterations on frames of 256 ms, from samples to samples."""
    size = 2048 * rate // 8000
    hop, window = size // 4, pra.hann(size)
    padded = np.pad(mix, ((0, size), (0, 0)))
    spectra = pra.transform.stft.analysis(padded, size, hop, win=window)
    spectra = pra.bss.auxiva(spectra, n_src=talkers, n_iter=30)
    dual = pra.transform.stft.compute_synthesis_window(window, hop)
    sources: Array = pra.transform.stft.synthesis(spectra, size, hop, win=dual)
    return sources[size - hop :][: len(mix)]


def simulate(clips: Path, seed: int) -> tuple[Array, Array]:
    """A room's microphones, with noise 35 dB down, and each talker at the first."""
    talkers, microphones, reverberation, rate, seconds = ROOMS[seed]
    random = np.random.default_rng(seed)
    size = random.uniform([4, 4, 2.5], [8, 7, 3.2])
    absorption, order = pra.inverse_sabine(reverberation, size)
    room = pra.ShoeBox(size, fs=rate, materials=pra.Material(absorption), max_order=order)

    def around(angle: float, radius: float) -> Array:
        return np.r_[size[:2] / 2 + 0.2 + radius * np.array([np.cos(angle), np.sin(angle)]), 1.4]

    ring = [around(2 * np.pi * m / microphones, 0.05) for m in range(microphones)]
    room.add_microphone_array(np.transpose(ring))
    for k, speaker in enumerate(SPEAKERS[:talkers]):
        paths = sorted(clips.glob(f"*_{speaker}_*.wav"))
        words = [soundfile.read(paths[n])[0] for n in random.permutation(len(paths))[: 4 * seconds]]
        speech = np.concatenate([np.pad(word, (0, random.integers(1500))) for word in words])
        speech = signal.resample_poly(speech, rate, 8000)[: seconds * rate]
        place = around((k + random.uniform(0.2, 0.8)) * np.pi / talkers, random.uniform(0.8, 1.6))
        room.add_source(place, signal=0.02 * speech / speech.std())
    images = room.simulate(return_premix=True)[:, :, : seconds * rate]
    mix = images.sum(0).T
    return mix + random.normal(0, mix.std() * 10 ** (-35 / 20), mix.shape), images[:, 0].T


def compare(bench: Bench, given: str, mix: Array, images: Array, rate: int) -> None:
    mix, talkers = np.ascontiguousarray(mix), images.shape[1]
    path, output = bench.scratch / "mix.wav", bench.scratch / "talkers.wav"
    soundfile.write(path, mix, rate, "FLOAT")
    command = ["separate", path, "-o", output, "--method", "iva", "--components", talkers]
    ours = [
        bench.rust("signal/iva", X=mix, talkers=talkers, rate=rate).map(lambda found: found["Y"]),
        bench.command(*command).map(lambda _: soundfile.read(output)[0]),
        bench.python(lambda: bench.unbraid.IVA(talkers, rate=rate).fit_transform(mix)),
    ]
    peer = bench.peer("pyroomacoustics", lambda: auxiva(mix, talkers, rate))
    bench.row("IVA", given, ours, [peer], lambda sources: f"{si_sdr(sources, images):.1f} dB")


def filters(bench: Bench, channels: int, samples: int) -> None:
    data, given = (
        np.random.default_rng(0).normal(size=(samples, channels)),
        f"{channels} × {samples:,}",
    )
    sections = signal.butter(4, [1, 40], "bandpass", fs=500, output="sos")
    rows = np.ascontiguousarray(data.T)
    if bench.wants("Band-pass"):
        ours = bench.rust("signal/filter", X=data, rate=500, low=1, high=40)
        peer = bench.peer("SciPy", lambda: signal.sosfiltfilt(sections, rows))
        bench.row("Band-pass", given, [ours], [peer])
    if bench.wants("Resample"):
        ours = bench.rust("signal/resample", X=data, rate=500, to=128)
        peer = bench.peer("SciPy", lambda: signal.resample_poly(rows, 128, 500, axis=1))
        bench.row("Resample", given, [ours], [peer])


def run(bench: Bench) -> None:
    if bench.wants("IVA") and (folder := bench.data("room")):
        mix, rate = soundfile.read(folder / "mix.wav")
        heard = [soundfile.read(folder / f"image_s{k}.wav")[0][:, 0] for k in (1, 2)]
        for count in (2, 3):
            compare(
                bench,
                f"room/mix.wav, {count} microphones",
                mix[:, :count],
                np.transpose(heard),
                rate,
            )
    if bench.wants("IVA") and (clips := bench.data("fsdd")):
        for seed, room in enumerate(ROOMS[:-1] if bench.quick else ROOMS):
            given = "{} talkers, {} microphones, RT60 {} s, {} Hz, {} s".format(*room)
            compare(bench, given, *simulate(clips, seed), room[3])
    filters(bench, 8, 2_500)
    if not bench.quick:
        filters(bench, 64, 300_000)
