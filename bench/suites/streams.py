"""The online rules: speed on one core, delay, and accuracy over many seeds."""

import warnings
from dataclasses import replace
from typing import Any

import numba
import numpy as np
import soundfile

from harness import Bench, Timing, print_row
from suites._mixtures import (
    Array,
    Mixture,
    amari,
    both_tails,
    cross_talk,
    eeg,
    mixed,
    paper_sources,
    read_eeg,
    saved_matrix,
)


@numba.njit(fastmath=True)
def steps(x: Array, w: Array, k: Array) -> Array:
    """The published rule, a sample at a time, at O(N²) a step."""
    n = x.shape[1]
    y, back, outputs = np.zeros(n), np.zeros(n), np.empty_like(x)
    for t in range(len(x)):
        squares = 0.0
        back[:] = 0
        for i in range(n):
            total = 0.0
            for j in range(n):
                total += w[i, j] * x[t, j]
            y[i] = outputs[t, i] = total
            for j in range(n):
                back[j] += total * w[i, j]
            squares += k[i] ** 2
        rate = 0.01 * np.exp(-8 * squares / 48)
        for i in range(n):
            cube = y[i] ** 3
            for j in range(n):
                w[i, j] += rate * (w[i, j] - cube * back[j])
            k[i] += 0.001 * (y[i] ** 4 - 3 * y[i] ** 2 - k[i])
    return outputs


def plain_loop(chunks: list[Array], rule: Any = steps) -> tuple[Array, Array]:
    """The matrix after some chunks, and the last one's outputs."""
    n = chunks[0].shape[1]
    w, k = 0.1 * np.eye(n), np.zeros(n)
    for chunk in chunks:
        outputs = rule(chunk, w, k)
    return w, outputs


def speed(bench: Bench, rule: str, mixture: Mixture, chunk: int) -> None:
    x, estimator = mixture.x.astype(np.float32), bench.unbraid.OnlineICA
    chunks = [x[start : start + chunk] for start in range(0, len(x), chunk)]

    def stream() -> Array:
        online = estimator(rule, n_jobs=1)
        for part in chunks:
            online.process(part)
        return online.components_

    rust = bench.rust("separation/stream", x=x, rule=rule, chunk=chunk)
    ours = [rust.map(lambda reply: reply["matrix"]), bench.python(stream)]
    plain_loop([x[:2]])
    peers = [bench.peer("numba loop", lambda: plain_loop([x])[0])] * 2
    if chunk >= 1_000:
        source, out, model = (bench.scratch / name for name in ("frames", "out", "model"))
        x.tofile(source)
        line = ["stream", "--channels", x.shape[1], "--method", rule, "--save-model", model]
        command = bench.command(*line, stdin=source, stdout=out)
        ours.append(command.map(saved_matrix(bench, model)))

        def file_to_file() -> Array:
            matrix, outputs = plain_loop([np.fromfile(source, np.float32).reshape(x.shape)])
            outputs.tofile(out)
            return matrix

        peers.append(bench.peer("numba loop, file to file", file_to_file))
    given = f"{mixture.name}, chunks of {chunk:,}"
    for timing, peer in zip(ours, peers, strict=True):
        figures = f"{mixture.quality(timing.value)}, {len(x) / timing.seconds / 1e6:.3g} M frames/s"
        if timing.name == "Rust":
            figures += f", worst delay {rust.value['worst_delay'] * 1e3:.2g} ms"
        shown = [replace(timing, value=figures)], [peer.map(mixture.quality)]
        bench.row(f"Speed of {rule}", given, *shown, quality=str)
    if rule == "kurtosis":
        plain_loop([x[:2]], strict := numba.njit(steps.py_func))
        peer = bench.peer("numba loop, strict arithmetic", lambda: plain_loop([x], strict)[0])
        bench.row(f"Speed of {rule}", given, ours[:2], [peer], mixture.quality)
    if chunk < 1_000:
        peer = bench.peer("numba loop, in the same chunks", lambda: plain_loop(chunks)[0])
        bench.row(f"Speed of {rule}", given, ours[:2], [peer], mixture.quality)


def figure(what: str, given: str, value: str) -> None:
    print_row([what, given, "Python", "", "", "", "", value, "", "", ""])


def errors(online: Any, mixture: Mixture, stride: int) -> Array:
    """The cross-talk error after each `stride` samples."""
    assert mixture.mixing is not None
    parts = np.split(mixture.x, len(mixture.x) // stride)
    return np.array([cross_talk(online.partial_fit(x).components_, mixture.mixing) for x in parts])


def convergence(bench: Bench) -> None:
    first, last, again = [], [], []
    for seed in range(40):
        random, online = np.random.default_rng(seed), bench.unbraid.OnlineICA()
        sources = paper_sources(36_000, random)
        before = errors(online, mixed(sources[:24_000], random), 25)
        after = errors(online, mixed(sources[24_000:], random), 25)
        first.append(25 * (np.argmax(before < 2) + 1))
        last.append(before[-1])
        # The error must fall below 2 and stay there.
        again.append(25 * (np.flatnonzero(~(after < 2)).max(initial=-1) + 2))
    given = "the paper's sources, 40 seeds"
    figure("Samples to E < 2", given, f"median {np.median(first):.0f}, worst {max(first)}")
    figure("E after 24,000 samples", given, f"median {np.median(last):.3f}, worst {max(last):.3f}")
    figure(
        "Back to E < 2 after a change", given, f"median {np.median(again):.0f}, worst {max(again)}"
    )


def failures(bench: Bench) -> None:
    """Each input on which the published rule fails."""
    samples, speech = 60_000, bench.data("speech")

    def talkers(random: np.random.Generator) -> Array:
        assert speech
        clips = [sorted(speech.glob(f"*_{name}_*.wav")) for name in ("aew", "axb")]
        joined = [np.concatenate([soundfile.read(clip)[0] for clip in each]) for each in clips]
        return np.column_stack([np.roll(s, random.integers(len(s)))[:samples] for s in joined])

    cases: dict[str, Any] = {
        **{
            f"the paper's × {scale:g}": lambda r, scale=scale: paper_sources(samples, r) * scale
            for scale in (1e-6, 30, 1e3, 1e6)
        },
        "with offsets": lambda r: paper_sources(samples, r) + r.uniform(-100, 100, 8),
        "8 Laplace": lambda r: r.laplace(size=(samples, 8)),
        **({"two talkers": talkers} if speech else {}),
        **{f"{n} uniform": lambda r, n=n: r.uniform(-1, 1, (samples, n)) for n in (32, 64, 128)},
    }
    for name, sources in cases.items():
        found = []
        for seed in range(3 if name.startswith("128") else 20):
            mixture = mixed(sources(random := np.random.default_rng(seed)), random)
            assert mixture.mixing is not None
            found.append(
                amari(bench.unbraid.OnlineICA().fit(mixture.x).components_, mixture.mixing)
            )
        value = f"median {np.median(found):.4f}, worst {max(found):.4f}"
        figure("Amari index after 60,000 samples", f"{name}, {len(found)} seeds", value)


def blinks(bench: Bench) -> None:
    for name, rate, frontal in (("eeglab", 128, 0), ("S001R03", 160, 22)):
        if (recording := eeg(bench, name)) is None:
            continue
        x, online = recording.x, bench.unbraid.OnlineICA()
        sources = bench.unbraid.ICA().fit_transform(x)
        blink = max(sources.T, key=lambda source: abs(np.corrcoef(source, x[:, frontal])[0, 1]))
        found = []
        for part in np.split(x, [30 * rate]):
            outputs = online.partial_fit(part).transform(x)
            found.append(np.abs(np.corrcoef(blink, outputs.T)[0, 1:]).max())
        value = f"{found[0]:.3f} at 30 s, {found[1]:.3f} at the end"
        figure("Correlation with the offline blink source", name, value)
        assert (unfiltered := read_eeg(bench, name)) is not None
        raw = unfiltered.get_data().T * 1e6
        outputs = x @ bench.unbraid.OnlineICA(rate=rate).fit(raw).components_.T
        value = f"{np.abs(np.corrcoef(blink, outputs.T)[0, 1:]).max():.3f} at the end"
        figure("Correlation with the offline blink source", f"{name}, unfiltered", value)


def endurance(bench: Bench) -> None:
    mixture, timings = both_tails(8, 4_000_000), list[Timing]()
    for repeats in (1, 250):
        run = bench.rust(
            "separation/stream", x=mixture.x, rule="auto", chunk=1_000, repeats=repeats
        )
        timings = [run.map(lambda reply: reply["matrix"])]
        bench.row("Endurance", f"{mixture.name}, {repeats} times", timings, quality=mixture.quality)


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    paper = mixed(paper_sources(1_000_000, random), random)
    short = replace(paper, name="8 × 100,000", x=paper.x[:100_000])
    if bench.wants("Speed"):
        speed(bench, "kurtosis", paper, 10_000)
        speed(bench, "kurtosis", short, 16)
        speed(bench, "auto", paper, 1_000)
        speed(bench, "auto", short, 16)
        for channels in (3, 19, 47, 64):
            speed(bench, "auto", both_tails(channels, 1_000_000), 1_000)
    if bench.wants("Accuracy"):
        convergence(bench)
        failures(bench)
        blinks(bench)
    if bench.wants("Endurance") and not bench.quick:
        endurance(bench)
