"""Training steps, whole fits and prediction, on synthetic data."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from harness import Bench, Timing

Layers = list[tuple[int, int]]
# Frames, inputs, (units, window) of each hidden layer, classes, batch, and steps timed.
NETWORKS: dict[str, tuple[int, int, Layers, int, int, int]] = {
    "MLP 36-64-64-2, batch 128": (1, 36, [(64, 1), (64, 1)], 2, 128, 800),
    "MLP 47-100-100-150, batch 200": (1, 47, [(100, 1), (100, 1)], 150, 200, 200),
    "MLP 617-256-256-2, batch 256": (1, 617, [(256, 1), (256, 1)], 2, 256, 80),
    "TDNN 40 × 100, 64 units, windows 5 and 3, batch 64": (100, 40, [(64, 5), (64, 3)], 2, 64, 40),
}
BATCHES = 8
# Rows, columns and classes.
TABLES = [(300, 3, 2), (5_000, 47, 19), (100_000, 19, 3)]
# Examples, frames, bands and classes.
SEQUENCES = [(300, 30, 3, 2), (5_000, 80, 19, 5)]


def torch_steps(x: Any, y: Any, hidden: Any, batch: int, steps: int, threads: int) -> Any:
    import torch  # type: ignore[import-not-found]
    from torch import nn

    torch.set_num_threads(threads or torch.get_num_threads())
    flat, width, layers = x.shape[1] == 1, x.shape[2], []
    for units, window in hidden:
        layers += [nn.Linear(width, units) if flat else nn.Conv1d(width, units, window), nn.ReLU()]
        width = units
    body, head = nn.Sequential(*layers), nn.Linear(width, int(y.max()) + 1)
    optimiser = torch.optim.AdamW([*body.parameters(), *head.parameters()], fused=True)
    inputs = torch.from_numpy(x[:, 0] if flat else x.transpose(0, 2, 1).copy())
    batches = list(zip(inputs.split(batch), torch.from_numpy(y).split(batch), strict=True))

    def work() -> None:
        for step in range(steps):
            examples, labels = batches[step % len(batches)]
            optimiser.zero_grad()
            features = body(examples)
            outputs = head(features if flat else features.amax(2))
            nn.functional.cross_entropy(outputs, labels).backward()
            optimiser.step()

    return work


def time_steps(bench: Bench, name: str) -> None:
    frames, inputs, hidden, classes, batch, steps = NETWORKS[name]
    x = np.random.default_rng(0).standard_normal((BATCHES * batch, frames, inputs), np.float32)
    y = np.arange(len(x)) % classes
    # One product forward and two back. The first layer needs only one of those, and the slopes
    # behind a maximum are so sparse that their products are not counted.
    operations, width, length = 0, inputs, frames
    for layer, (units, window) in enumerate(hidden):
        length -= window - 1
        products = 1 if frames > 1 and layer + 1 == len(hidden) else 3 if layer else 2
        operations += 2 * batch * length * window * width * units * products
        width = units
    operations += 6 * batch * width * classes

    def each(timing: Timing) -> Timing:
        return replace(timing, seconds=timing.seconds / steps, value=timing.seconds / steps)

    settings: dict[str, Any] = {"x": x, "y": y, "hidden": hidden, "batch": batch, "steps": steps}
    both, one = (each(bench.rust("learning/steps", threads=n, **settings)) for n in (None, 1))
    peers = [bench.torch(torch_steps, threads=threads, **settings) for threads in (1, 0)]
    if frames == 1:
        epochs, sizes = steps // BATCHES, [units for units, _ in hidden]
        mlp = MLPClassifier(sizes, batch_size=batch, max_iter=epochs, n_iter_no_change=epochs)
        peers.append(bench.peer("scikit-learn", lambda: mlp.fit(x[:, 0], y)))
    bench.row("A training step", name, [both], [each(peer) for peer in peers if peer])
    peak = bench.peak()
    share = f"{operations / one.seconds / peak:.0%} of {peak / 1e9:.0f} GFLOP/s"
    bench.row("A training step, one thread", name, [one], quality=lambda _: share)
    if operations > 1e8:
        bench.row("A training step, two threads", name, [both], [replace(one, name="one thread")])


def ensemble(classes: int) -> Any:
    """As near to our accuracy as scikit-learn comes: our widths, balanced and averaged."""
    widths = [64 if classes <= 12 else 128] * 2
    settings: dict[str, Any] = {"alpha": 0.3, "max_iter": 20}
    networks = [(str(k), MLPClassifier(widths, random_state=k, **settings)) for k in range(4)]
    balanced = RandomOverSampler(random_state=0)
    return make_pipeline(StandardScaler(), balanced, VotingClassifier(networks, voting="soft"))


def time_table(bench: Bench, rows: int, columns: int, classes: int) -> None:
    shares, telling = 1 / np.arange(1, classes + 1) ** (3 if classes <= 3 else 1), min(columns, 12)
    features, labels = make_classification(
        2 * rows,
        columns,
        n_informative=telling,
        n_redundant=0,
        n_classes=classes,
        weights=list(shares / shares.sum()),
        flip_y=0,
        random_state=1,
    )
    x, test, y, truth = features[:rows], features[rows:], labels[:rows], labels[rows:]
    given = f"{rows:,} × {columns}, {classes} classes"
    table, model, answers = (bench.scratch / name for name in ("t.csv", "model", "p.csv"))
    others = bench.scratch / "test.csv"
    pl.DataFrame(x).with_columns(label=y).write_csv(table, float_precision=5)
    pl.DataFrame(test).write_csv(others, float_precision=5)

    def quality(said: NDArray[Any]) -> str:
        return f"balanced accuracy {balanced_accuracy_score(truth, said):.3f}"

    def predicted(_: object) -> NDArray[Any]:
        return pl.read_csv(answers)["label"].to_numpy()

    makers: dict[str, Callable[[], Any]] = {
        "scikit-learn MLP": lambda: make_pipeline(StandardScaler(), MLPClassifier(random_state=0)),
        "LightGBM": lambda: LGBMClassifier(class_weight="balanced", verbose=-1),
    }
    peers = [bench.peer(name, lambda make=make: make().fit(x, y)) for name, make in makers.items()]  # type: ignore[misc]
    python = bench.python(lambda: bench.unbraid.Classifier().fit(x, y))
    command = bench.command("train", table, "-o", model)
    predicting = bench.command("predict", model, others, "-o", answers).map(predicted)
    rust = [bench.rust("learning/fit", x=x, y=y, test=test, threads=n) for n in (None, 1)]
    rust[1] = replace(rust[1], name="Rust, 1 thread")
    ours = [timing.map(lambda results: results["labels"]) for timing in rust]
    ours += [python.map(lambda fitted: fitted.predict(test)), command.map(predicted)]
    for peer in peers:
        bench.row("A default fit", given, ours, [peer.map(lambda fit: fit.predict(test))], quality)

    rivals = [{peer.name: peer.value for peer in peers}]
    if rows <= 5_000:
        rivals.append({"four scikit-learn MLPs": ensemble(classes).fit(x, y)})
    said = {name: fit.predict(test) for group in rivals for name, fit in group.items()}

    def time_prediction(part: NDArray[Any], rivals: list[dict[str, Any]]) -> None:
        own = [bench.rust("learning/predict", x=x, y=y, test=part)]
        own.append(bench.python(lambda: python.value.predict_proba(part)))
        own = [replace(timing, value=ours[0].value) for timing in own]
        for group in rivals:
            work = {name: partial(fit.predict_proba, part) for name, fit in group.items()}
            theirs = [replace(bench.peer(name, work[name]), value=said[name]) for name in work]
            bench.row(f"Predict {len(part):,} row(s)", given, own, theirs, quality)

    time_prediction(test[:1], rivals[:1])
    time_prediction(test, rivals)

    def file_to_file() -> NDArray[Any]:
        shares = peers[0].value.predict_proba(pl.read_csv(others).to_numpy())
        pl.DataFrame(shares).with_columns(label=shares.argmax(1)).write_csv(answers)
        return np.asarray(shares.argmax(1))

    peer = bench.peer("polars and scikit-learn", file_to_file)
    for other in (peer, bench.started(peer, "polars", "sklearn.neural_network")):
        bench.row("Predict, file to file", given, [predicting], [other], quality)
    if rows <= 5_000:
        folds = bench.command("evaluate", table).map(lambda scores: scores["balanced_accuracy"])
        network = makers["scikit-learn MLP"]()
        peer = bench.peer("scikit-learn MLP", lambda: cross_val_predict(network, x, y))
        peer = peer.map(lambda said: balanced_accuracy_score(y, said))
        bench.row("A default fit, five folds", given, [folds], [peer], "{:.3f}".format)


def torch_fit(x: Any, y: Any, test: Any) -> Any:
    import torch
    from torch import nn

    inputs, unseen = (torch.from_numpy(each).float().transpose(1, 2) for each in (x, test))
    labels = torch.from_numpy(y)

    def work() -> Any:
        torch.manual_seed(0)
        layers = [nn.Conv1d(x.shape[2], 64, 5), nn.ReLU(), nn.Conv1d(64, 64, 3, dilation=2)]
        pooling = [nn.ReLU(), nn.AdaptiveMaxPool1d(1), nn.Flatten()]
        network = nn.Sequential(*layers, *pooling, nn.Linear(64, int(y.max()) + 1))
        optimiser = torch.optim.AdamW(network.parameters(), 0.005, fused=True)
        shares = 1 / torch.bincount(labels)[labels]
        # Twenty epochs of balanced batches.
        for batch in torch.multinomial(shares, 20 * len(y), replacement=True).split(32):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[batch]), labels[batch]).backward()
            optimiser.step()
        with torch.no_grad():
            return network(unseen).argmax(1).numpy()

    return work


def time_sequences(bench: Bench, count: int, frames: int, bands: int, classes: int) -> None:
    """Noise in which each class's own pattern lies at a random time."""
    random, shares = np.random.default_rng(2), 1 / np.arange(1, classes + 1) ** 2
    patterns = random.standard_normal((classes, 7, bands)) * 8 / np.sqrt(7 * bands)
    labels = random.choice(classes, 2 * count, p=shares / shares.sum())
    sequences = random.standard_normal((2 * count, frames, bands))
    for sequence, label in zip(sequences, labels, strict=True):
        sequence[random.integers(frames - 7) :][:7] += patterns[label]
    x, test, y, truth = sequences[:count], sequences[count:], labels[:count], labels[count:]
    python = bench.python(lambda: bench.unbraid.Classifier().fit(x, y))
    ours = [
        bench.rust("learning/fit", x=x, y=y, test=test).map(lambda results: results["labels"]),
        python.map(lambda fitted: fitted.predict(test)),
    ]
    bench.row(
        "A default fit of sequences",
        f"{count:,} × {frames} × {bands}, {classes} classes",
        ours,
        [bench.torch(torch_fit, x=x, y=y, test=test)],
        lambda said: f"balanced accuracy {balanced_accuracy_score(truth, said):.3f}",
    )


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    if bench.wants("A training step"):
        for name in list(NETWORKS)[: 2 if bench.quick else None]:
            time_steps(bench, name)
    if bench.wants("A default fit") or bench.wants("Predict"):
        for shape in TABLES[: 1 if bench.quick else None]:
            time_table(bench, *shape)
    if bench.wants("A default fit of sequences"):
        for sizes in SEQUENCES[: 1 if bench.quick else None]:
            time_sequences(bench, *sizes)
