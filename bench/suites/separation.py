"""Batch separation: speed and memory, beside scikit-learn, python-picard and linfa."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from picard import picard
from sklearn.decomposition import FastICA

from harness import Bench, Timing
from suites._mixtures import Array, Mixture, both_tails, eeg, saved_matrix, script

# Past these many values, python-picard and linfa would take many minutes.
MOST_FOR_PICARD = 13_000_000
MOST_FOR_LINFA = 2_000_000
FASTICA_SCRIPT = """
import sys, numpy as np
from sklearn.decomposition import FastICA
x = np.load(sys.argv[1]).astype(np.float32, copy=False)
np.save(sys.argv[2], FastICA(whiten_solver="eigh", random_state=0).fit_transform(x))
"""


def inputs(bench: Bench) -> Iterator[Mixture]:
    yield from filter(None, (eeg(bench, name) for name in ("eeglab", "S001R03")))
    yield both_tails(4, 5_000)
    wide = both_tails(3, 300_000)
    yield replace(wide, name=f"{wide.name}, f64", x=wide.x.astype(float))
    yield both_tails(19, 15_000)
    yield both_tails(19, 100_000)
    double = both_tails(47, 100_000)
    yield replace(double, name="47 × 50,000, strided", x=double.x[::2])
    if not bench.quick:
        yield both_tails(64, 200_000)
        yield both_tails(128, 1_000_000)


def rust(bench: Bench, x: Array, method: str, **settings: Any) -> Timing:
    return bench.rust("separation/fit", x=x, method=method, **settings).map(lambda r: r["matrix"])


def python(bench: Bench, x: Array, method: str) -> Timing:
    ica = bench.unbraid.ICA(method=method)
    return bench.python(lambda: ica.fit(x).components_)


def picard_matrix(x: Array, extended: bool) -> Array:
    whitening, rotation, _ = picard(x.T, ortho=False, extended=extended, random_state=0)
    return rotation @ whitening


def compare(bench: Bench, mixture: Mixture) -> None:
    x, given, quality = mixture.x, mixture.name, mixture.quality

    def ours(method: str) -> list[Timing]:
        return [rust(bench, x, method), python(bench, x, method)]

    if bench.wants("FastICA"):
        single, peer = x.astype(np.float32), FastICA(whiten_solver="eigh", random_state=0)
        peers = [bench.peer("scikit-learn", lambda: peer.fit(single).components_)]
        fastica = ours("fastica")
        bench.row("FastICA", given, fastica, peers, quality)
        if x.size <= MOST_FOR_LINFA and mixture.mixing is not None:
            linfa = bench.rust("separation/linfa", x=single).map(lambda r: r["matrix"])
            bench.row("FastICA", given, fastica[:1], [replace(linfa, name="linfa-ica")], quality)
        source, out, model = (bench.scratch / name for name in ("x.npy", "y.npy", "model"))
        np.save(source, x)
        line = ["separate", source, "-o", out, "--method", "fastica", "--save-model", model]
        command = bench.command(*line, stdout=bench.scratch / "text").map(
            saved_matrix(bench, model)
        )
        scripted = script(bench, "scikit-learn", FASTICA_SCRIPT, source, out)
        bench.row("FastICA", given, [command], [replace(scripted, value=peers[0].value)], quality)
    if bench.wants("Picard") or bench.wants("auto"):
        # Heavy tails alone suit the EEG, and give python-picard its better gain there.
        extended, peers = mixture.mixing is not None, []
        if x.size <= MOST_FOR_PICARD:
            peers = [bench.peer("python-picard", lambda: picard_matrix(x.astype(float), extended))]
        bench.row("Picard", given, ours("picard"), peers, quality)
        bench.row("auto", given, ours("auto"), peers, quality)


def transform(bench: Bench, mixture: Mixture) -> None:
    """Fitted models applied, in the input's own precision."""
    x, given = mixture.x, mixture.name
    ours = bench.unbraid.ICA(method="fastica").fit(x[:20_000])
    theirs = FastICA(whiten_solver="eigh", max_iter=1).fit(x[:20_000])

    def against(work: str, own: list[Timing], peer: Callable[[], Any]) -> None:
        bench.row(f"Apply: {work}", given, own, [bench.peer("scikit-learn", peer)])

    in_rust = bench.rust("separation/sources", x=x, method="fastica", iterations=1)
    sources = bench.python(lambda: ours.transform(x))
    against("sources", [in_rust, sources], lambda: theirs.transform(x))
    back = bench.python(lambda: ours.inverse_transform(sources.value))
    against("channels", [back], lambda: theirs.inverse_transform(sources.value))
    row, pattern = theirs.components_[:1].T, theirs.mixing_[:, :1].T
    removed = bench.python(lambda: ours.remove(x, [0]))
    against("remove one", [removed], lambda: x - (x - theirs.mean_) @ row @ pattern)


def kernels(bench: Bench) -> None:
    """Whole fits held to a number of passes, of which only the two products are counted.

    A longer input would be thinned first, and some of its passes would be short ones.
    """
    x, passes = both_tails(128, 130_000).x, 40
    settings = {"iterations": passes, "tolerance": 1e-300}
    peak = bench.peak()
    one, two = (
        bench.rust("separation/fit", x=x, method="fastica", threads=threads, **settings)
        for threads in (1, 2)
    )
    flops = 4 * x.size * x.shape[1] * one.value["iterations"] / one.seconds
    given, share = "128 × 130,000", f"{flops / peak:.0%} of {peak / 1e9:.0f} GFLOP/s"
    bench.row(f"{passes} passes, one thread", given, [one], quality=lambda _: share)
    bench.row(f"{passes} passes, two threads", given, [two], [replace(one, name="one thread")])


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore")
    if any(bench.wants(work) for work in ("FastICA", "Picard", "auto")):
        for mixture in inputs(bench):
            compare(bench, mixture)
    if bench.wants("Apply"):
        for mixture in inputs(bench):
            transform(bench, mixture)
    if bench.wants("passes"):
        kernels(bench)
