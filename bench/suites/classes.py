"""Accuracy on real tables and spoken digits, and the paper's comparison on real data."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from harness import Bench, Timing

PEERS: dict[str, Callable[[], Any]] = {
    "scikit-learn MLP": lambda: make_pipeline(StandardScaler(), MLPClassifier(random_state=0)),
    "LightGBM": lambda: LGBMClassifier(class_weight="balanced", verbose=-1),
}


def cross_validate(name: str, make: Callable[[], Any], path: Path) -> Timing:
    """The time of the five fits, and the folds' mean balanced accuracy and average precision."""
    table = pd.read_csv(path, na_values="?")
    y = table.pop("label").to_numpy()
    x = table.to_numpy(float) if all(kind.kind in "if" for kind in table.dtypes) else table
    classes, counts = np.unique(y, return_counts=True)
    judged = [counts.argmin()] if len(classes) == 2 else range(len(classes))
    seconds, scores = 0.0, []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y):
        rows, start = x.take(train, axis=0), time.perf_counter()
        model = make().fit(rows, y[train])
        seconds += time.perf_counter() - start
        rows = x.take(test, axis=0)
        shares = model.predict_proba(rows)
        precisions = [average_precision_score(y[test] == classes[k], shares[:, k]) for k in judged]
        scores.append([balanced_accuracy_score(y[test], model.predict(rows)), np.mean(precisions)])
    return Timing(name, seconds, None, np.mean(scores, axis=0))


def both(scores: Any) -> str:
    return f"balanced accuracy {scores[0]:.3f}, average precision {scores[1]:.3f}"


def overall(timings: list[Timing]) -> Timing:
    scores = np.mean([timing.value for timing in timings], axis=0)
    return Timing(timings[0].name, sum(timing.seconds for timing in timings), None, scores)


def tables(bench: Bench, folder: Path) -> None:
    paths, ours = sorted(folder.glob("*.csv")), bench.unbraid.Classifier
    makers = {"Python": ours} | ({} if bench.quick else PEERS)
    found: dict[str, list[Timing]] = {name: [] for name in makers}
    for path in paths:
        for name, make in makers.items():
            found[name].append(cross_validate(name, make, path))
        mine, *theirs = (timings[-1] for timings in found.values())
        bench.row("Tables, five folds", path.stem, [mine], theirs[:1], both)
    mine, *theirs = map(overall, found.values())
    for peers in [[peer] for peer in theirs] or [[]]:
        bench.row("Tables, five folds", f"all {len(paths)}", [mine], peers, both)
    for balance in ("bisector", "repeat", "none"):
        runs = [cross_validate("Python", partial(ours, balance=balance), path) for path in paths]
        bench.row(f"Tables, balance {balance}", f"all {len(paths)}", [overall(runs)], [], both)
    if raw := bench.data("formats/hypothyroid_raw.csv"):
        bench.row("Tables, five folds", raw.stem, [cross_validate("Python", ours, raw)], [], both)


def digits(bench: Bench, folder: Path) -> None:
    paths = sorted(folder.resolve().glob("*.wav"))
    clips = pd.DataFrame([path.stem.split("_") for path in paths], columns=["label", "who", "take"])
    clips["path"], takes, labels = paths, clips["take"].astype(int), clips["label"].astype(int)
    train, test, model = (bench.scratch / name for name in ("train.csv", "test.csv", "model"))

    def split(trained: Any, tested: Any) -> Timing:
        clips.loc[trained, ["path", "label"]].to_csv(train, index=False)
        clips.loc[tested, ["path", "label"]].to_csv(test, index=False)
        timing = bench.command("train", train, "-o", model)
        return timing.map(
            lambda _: bench.command("evaluate", test, "--model", model).value["accuracy"]
        )

    def row(given: str, timing: Timing) -> Timing:
        bench.row("Spoken digits", given, [timing], [], lambda share: f"accuracy {share:.1%}")
        return timing

    row("takes 0-4 held out", split(takes >= 5, takes < 5))
    (x, y), unseen = ((list(clips.path[part]), labels[part]) for part in (takes >= 5, takes < 5))
    python = bench.python(lambda: bench.unbraid.Classifier().fit(x, y))
    row("takes 0-4 held out", python.map(lambda model: model.score(*unseen)))
    row(
        "and two takes of digits 5-9", split((takes >= 5) & ((labels < 5) | (takes < 7)), takes < 5)
    )
    if not bench.quick:
        speakers = {who: clips["who"] == who for who in clips["who"].unique()}
        runs = [row(f"{who} unseen", split(~own, own)) for who, own in speakers.items()]
        row("each speaker unseen, in all", overall(runs))


def paper(bench: Bench, name: str, data: list[Path]) -> None:
    def quality(outcome: Any) -> str:
        return f"{outcome['epochs']} epochs, accuracy {outcome['accuracy']:.1%}"

    for task in bench.command("reproduce", "imbalance", "--data", *data).value["comparisons"]:
        methods = [method for method in ("standard", "bisector", "repeat") if task[method]]
        timings = {key: Timing(key, task[key]["seconds"], None, task[key]) for key in methods}
        standard = timings.pop("standard", None)
        given = f"{name}, {task['task']}"
        bench.row(
            f"The paper's {task['network'].upper()}", given, timings.values(), [standard], quality
        )


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    if bench.wants("Tables") and (folder := bench.data("tables")):
        tables(bench, folder)
    if bench.wants("Spoken digits") and (folder := bench.data("fsdd")):
        digits(bench, folder)
    if bench.wants("The paper"):
        if folder := bench.data("fsdd"):
            paper(bench, "FSDD, one speaker", sorted(folder.glob("*_jackson_*.wav")))
        if path := bench.data("isolet/isolet_eset.csv"):
            paper(bench, "ISOLET", [path])
