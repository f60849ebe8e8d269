"""Rare events, always in recordings that were left out of training."""

import os
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import wfdb
from scipy import signal

import keywords
from harness import Bench

ABDOMEN = ",".join(f"{name}{n}" for name in ("Abdomen_", "AECG") for n in range(1, 5))


def f1(result: Any) -> str:
    each = [recording["f1"] for recording in result["recordings"]]
    listed = ", ".join(f"{value:.3f}" for value in each)
    return f"F1 {result['f1']:.3f} over all; mean {np.mean(each):.3f} of {listed}"


def alarms(result: Any) -> str:
    return (
        f"{result['sensitivity']:.1%} found, {result['false_alarms_per_hour']:.1f} false alarms/h"
    )


def in_torch(views: Any, layers: list[Any], weights: list[Any]) -> Callable[[], Any]:
    """The network alone, on views that are ready, with each sign as in our pipeline."""
    import torch

    steps = []
    for layer, matrix in zip(layers, weights, strict=True):
        shape = layer["delay"]
        kernel = torch.tensor(matrix[:-1]).reshape(shape["window"], -1, shape["units"])
        steps.append((kernel.permute(2, 1, 0).contiguous(), torch.tensor(matrix[-1]), shape))
    batch = torch.tensor(views)[:, None]

    def run() -> Any:
        with torch.inference_mode():
            x = torch.cat([batch, -batch])
            for n, (kernel, bias, shape) in enumerate(steps):
                x = torch.conv1d(
                    x.relu_() if n else x, kernel, bias, shape["stride"], 0, shape["dilation"]
                )
            return (0.75 * x.mean(0) + 0.25 * x.amax(0)).numpy()

    return run


def speed(bench: Bench, records: list[Path]) -> None:
    model, (*known, new) = bench.scratch / "ectopic.model", records
    recordings = [bench.unbraid.read(path) for path in known]
    ours = [
        bench.rust("signal/train", paths=known, event="V"),
        bench.command("train", *known, "--event", "V", "-o", model),
        bench.python(lambda: bench.unbraid.Detector("V").fit(recordings)),
    ]
    bench.row("Detector speed: training", "5 MIT-BIH records", ours)

    detector, leads = bench.unbraid.load(model), wfdb.rdrecord(new.with_suffix("")).p_signal
    for minutes in (1, 30) if bench.quick else (1, 30, 480):
        path, output = bench.scratch / "ecg.wav", bench.scratch / "events.csv"
        data = np.resize(leads, (minutes * 60 * 360, 2))
        bench.unbraid.write(path, bench.unbraid.Recording(data, rate=360))
        recording = bench.unbraid.read(path)
        rust = bench.rust("signal/detect", model=model, path=path)
        ours = [
            rust,
            bench.command("detect", model, path, "-o", output),
            bench.python(lambda recording=recording: detector.detect(recording)),  # type: ignore[misc]
        ]
        slower = signal.resample_poly(data, round(rust.value["rate"]), 360)
        views = np.array([*slower.T, slower[:, 1] - slower[:, 0]], np.float32)
        layers = rust.value["layers"]
        weights = [rust.value[f"weights{n}"] for n in range(len(layers))]
        peer = bench.torch(in_torch, views=views, layers=layers, weights=weights)
        timed = [
            timing and replace(timing, value=minutes * 60 / timing.seconds)
            for timing in [*ours, peer]
        ]
        given, quality = f"2 leads, {minutes} min", "{:,.0f}× real time".format
        bench.row("Detector speed: detection", given, filter(None, timed[:3]), timed[3:], quality)
        if peer and minutes == 1:
            script = bench.started(peer, "torch", python=os.environ["UNBRAID_TORCH"])
            bench.row("Detector speed: detection", given, ours[1:2], [script])


def hearts(bench: Bench, path: Path) -> None:
    """Foetal beats with no training, which no peer finds."""
    recording, truth = bench.unbraid.read(path), np.loadtxt(path.with_suffix(".beats.txt")) / 1e3
    leads = [label for label in recording.labels if label in ABDOMEN.split(",")]

    def quality(times: Any) -> str:
        found = (np.abs(np.subtract.outer(truth, times)).min(axis=1) <= 0.05).sum()
        return f"F1 {2 * found / (len(truth) + len(times)):.3f}"

    command = bench.command("beats", path, "--channels", ",".join(leads))
    ours = [
        bench.rust("signal/hearts", path=path, channels=leads).map(lambda reply: reply["times"]),
        command.map(lambda result: result["hearts"][1]["times"]),
        bench.python(lambda: bench.unbraid.beats(recording, leads)["foetal"].times),
    ]
    bench.row("Foetal beats without training, ±50 ms", path.stem, ours, (), quality)


def keyword(bench: Bench, clips: Path) -> None:
    everyone, model = keywords.SPEAKERS, bench.scratch / "keyword.model"
    cases = [("unseen takes", everyone, range(5, 50), everyone, range(5))]
    for speaker in everyone[:1] if bench.quick else everyone:
        others = [other for other in everyone if other != speaker]
        cases.append((f"unseen speaker {speaker}", others, range(50), [speaker], range(50)))
    for given, speakers, takes, new_speakers, new_takes in cases:
        known = keywords.join(clips, bench.scratch / "known.wav", 5, 100, speakers, takes, 0)
        new = keywords.join(clips, bench.scratch / "new.wav", 5, 90, new_speakers, new_takes, 1)
        for balance in ("auto", "none") if given == "unseen takes" else ("auto",):
            timing = bench.command(
                "train", known, "--event", "keyword", "--balance", balance, "-o", model
            )
            result = bench.command("evaluate", new, "--model", model).value
            bench.row(
                f"Keyword, --balance {balance}", given, [replace(timing, value=result)], (), alarms
            )


def from_two(bench: Bench, records: list[Path]) -> None:
    """Few subjects show few rhythms and shapes."""
    scores, model = [], bench.scratch / "model"
    for pair in combinations(records, 2):
        timing = bench.command("train", *pair, "--event", "V", "-o", model)
        others = [record for record in records if record not in pair]
        scores.append(bench.command("evaluate", *others, "--model", model, "--tolerance", 0.15))
    pooled = [score.value["f1"] for score in scores]
    shown = replace(timing, value=f"F1 median {np.median(pooled):.3f}, worst {min(pooled):.3f}")
    bench.row("Ectopic beats, ±150 ms", "each 2 records, tested on the rest", [shown], (), str)


def run(bench: Bench) -> None:
    if folder := bench.data("mitdb"):
        records = sorted(folder.glob("*.hea"))
        if bench.wants("Ectopic beats"):
            timing = bench.command(
                "evaluate", *records, "--event", "V", "--tolerance", 0.15, "--folds", 6
            )
            bench.row(
                "Ectopic beats, ±150 ms", "6 MIT-BIH records, each left out", [timing], (), f1
            )
            from_two(bench, records)
        if bench.wants("Detector speed"):
            speed(bench, records)
    if bench.wants("Foetal beats") and (folder := bench.data("fecg")):
        records = sorted(folder.glob("adfecgdb/*.edf")) + sorted(folder.glob("challenge2013/*.hea"))
        for record in records:
            hearts(bench, record)
        options = ["--event", "beat=QRS,N", "--channels", ABDOMEN, "--tolerance", 0.05]
        for extra in ([], ["--separate"]):
            timing = bench.command("evaluate", *records, *options, *extra)
            bench.row(
                " ".join(["Foetal beats, ±50 ms", *extra]),
                "4 records, each left out",
                [timing],
                (),
                f1,
            )
    if bench.wants("Keyword") and (clips := bench.data("fsdd")):
        keyword(bench, clips)
