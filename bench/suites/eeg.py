"""The quality of `auto` beside AMICA and Picard, and blink cleaning beside MNE."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import mne
import numpy as np
from scipy.signal import welch
from sklearn.decomposition import FastICA

from harness import Bench, Timing, print_row
from suites._mixtures import Array, cross_talk, eeg, gain, mixed, paper_sources, read_eeg
from suites.separation import picard_matrix, python, rust

FRONTAL = {"eeglab": ("FPz", "Oz"), "S001R03": ("Fpz.", "Oz.."), "S001R04": ("Fpz.", "Oz..")}


def figure(what: str, given: str, ours: str, peer: str, theirs: str) -> None:
    print_row([what, given, "Python", "", peer, "", "", ours, theirs, "", ""])


def auto(bench: Bench, x: Array) -> Array:
    return bench.unbraid.ICA().fit(x).components_


def amica_matrix(x: Array) -> Array:
    from jamica import Amica, AmicaConfig

    result = Amica(AmicaConfig(max_iter=2000), random_state=0).fit(x.T)
    return np.asarray(result.unmixing_matrix_white_ @ result.whitener_)


def against_amica(bench: Bench) -> None:
    for recording in filter(None, (eeg(bench, name) for name in ("eeglab", "S001R03"))):
        amica = bench.peer("AMICA", partial(amica_matrix, recording.x))
        ours = [rust(bench, recording.x, "auto"), python(bench, recording.x, "auto")]
        bench.row("auto", recording.name, ours, [amica], recording.quality)
        if recording.name == "S001R03" and (later := eeg(bench, "S001R04")):
            gains = [later.quality(timing.value) for timing in (ours[1], amica)]
            figure("Held out", "S001R04 after S001R03", gains[0], "AMICA", gains[1])


def held_out(bench: Bench) -> None:
    """Stretches of 1,280 samples are dealt to three folds, each held out in turn."""
    for recording in filter(None, (eeg(bench, name) for name in ("eeglab", "S001R03"))):
        x = recording.x
        folds = [np.arange(len(x)) // 1_280 % 3 == fold for fold in range(3)]
        splits = {f"{recording.name}, 3 folds": [(x[~fold], x[fold]) for fold in folds]}
        if recording.name == "S001R03" and (later := eeg(bench, "S001R04")):
            splits["S001R04 after S001R03"] = [(x, later.x)]
        for given, pairs in splits.items():
            ours = np.mean([gain(auto(bench, seen), unseen) for seen, unseen in pairs])
            theirs = np.mean([gain(picard_matrix(seen, False), unseen) for seen, unseen in pairs])
            figure("Held out", given, f"gain {ours:.3f}", "python-picard", f"gain {theirs:.3f}")


def on_the_papers_sources(bench: Bench) -> None:
    errors = []
    for seed in range(20):
        mixture = mixed(paper_sources(24_000, random := np.random.default_rng(seed)), random)
        x, mixing = mixture.x, np.asarray(mixture.mixing)
        matrices = (
            auto(bench, x),
            FastICA(random_state=0).fit(x).components_,
            picard_matrix(x, True),
        )
        errors.append([cross_talk(matrix, mixing) for matrix in matrices])
    ours, *peers = np.median(errors, axis=0)
    given, best = "the paper's sources, median of 20", "the better of FastICA and Picard"
    figure("Cross-talk", given, f"E {ours:.3f}", best, f"E {min(peers):.3f}")


def mne_cleaned(raw: Any, frontal: str) -> Array:
    """MNE's usual steps with its fastest solver, removing the one most blink-like component."""
    filtered = raw.copy().filter(1, None)
    ica = mne.preprocessing.ICA(random_state=0, fit_params={"whiten_solver": "eigh"}).fit(filtered)
    scores = ica.find_bads_eog(filtered, ch_name=frontal)[1]
    return ica.apply(raw.copy(), exclude=[int(np.abs(scores).argmax())]).get_data().T * 1e6


def cleaning(bench: Bench, name: str) -> None:
    if (raw := read_eeg(bench, name)) is None:
        return
    (frontal, occipital), rate = FRONTAL[name], raw.info["sfreq"]
    source, out = bench.scratch / "in.bdf", bench.scratch / "out.bdf"
    recording = bench.unbraid.Recording(raw.get_data().T * 1e6, rate, raw.ch_names)
    bench.unbraid.write(source, recording)
    peaks = mne.preprocessing.find_eog_events(raw.copy().filter(1, None), ch_name=frontal)[:, 0]

    def measures(x: Array) -> tuple[float, float]:
        channels = x[:, [raw.ch_names.index(frontal), raw.ch_names.index(occipital)]].T.copy()
        front, back = mne.filter.filter_data(channels, rate, 1, None)
        hertz, power = welch(back, rate, nperseg=int(2 * rate))
        return abs(front[peaks].mean()), power[(hertz >= 8) & (hertz <= 12)].sum()

    def quality(cleaned: Array) -> str:
        (before, alpha), (left, kept) = measures(recording.data), measures(cleaned)
        return f"peaks {before:.0f} to {left:.1f} µV, alpha {kept / alpha:.1%}"

    def clean() -> Array:
        return bench.unbraid.ICA().fit(recording).remove(recording, blinks=True).data

    command: Timing = bench.command("clean", source, "-o", out, "--blinks")
    ours = [
        bench.rust("separation/clean", path=source).map(lambda reply: reply["cleaned"]),
        replace(command, value=bench.unbraid.read(out).data),
        bench.python(clean),
    ]
    peer = bench.peer("MNE", lambda: mne_cleaned(raw, frontal))
    bench.row("Clean blinks", name, ours, [peer], quality)


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore")
    mne.set_log_level("error")
    if bench.wants("Clean blinks"):
        for name in FRONTAL:
            cleaning(bench, name)
    if bench.wants("Cross-talk"):
        on_the_papers_sources(bench)
    if bench.wants("Held out"):
        held_out(bench)
    if bench.wants("AMICA") and not bench.quick:
        against_amica(bench)
