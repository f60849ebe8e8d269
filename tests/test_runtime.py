"""Threads, signals, memory and start-up."""

import os
import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import unbraid
from unbraid import ICA, Classifier

ENDLESS = """
import numpy as np, unbraid
random = np.random.default_rng(0)
X, y = random.normal(size=(500, 10)), random.integers(2, size=500)
model = unbraid.Classifier(recipe="paper", target_error=1e-12, max_epochs=10**9)
"""


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(0)
    return random.laplace(size=(100_000, 8)) @ random.normal(size=(8, 8))


def test_the_number_of_threads_changes_no_bit(large):
    one, every = (ICA(n_jobs=jobs).fit(large).components_ for jobs in (1, -1))
    assert_array_equal(one, every)


@pytest.mark.skipif(
    not os.path.isdir("/proc/self/task") or os.cpu_count() < 2, reason="needs Linux and two cores"
)
def test_one_job_starts_no_pool_of_threads():
    code = """
import os, numpy as np, unbraid
X = np.random.default_rng(0).laplace(size=(30_000, 8))
ica, before = unbraid.ICA(), set(os.listdir("/proc/self/task"))
for jobs in (1, 2):
    ica.set_params(n_jobs=jobs).fit_transform(X)
    print(bool(set(os.listdir("/proc/self/task")) - before))
"""
    assert python(code).stdout.split() == ["False", "True"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_work_in_a_forked_child():
    code = """
import multiprocessing, numpy as np, unbraid
X = np.random.default_rng(0).laplace(size=(100_000, 8))
def fit(): return unbraid.ICA(n_jobs=2).fit(X).components_
before = fit()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(np.array_equal(pool.apply(fit), before))
"""
    assert python(code).stdout.split() == ["True"]


def test_other_threads_run_during_a_fit_and_an_observer_can_end_it():
    scope, started, answered = {}, threading.Event(), threading.Event()
    exec(ENDLESS, scope)

    def observe(stage, done, total):
        assert (stage, total) == ("training", 10**9)
        started.set()
        if answered.is_set():
            raise StopIteration(done)

    # With the interpreter's own switching put off, only a released GIL lets the thread answer.
    threading.Thread(target=lambda: started.wait() and answered.set(), daemon=True).start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with pytest.raises(StopIteration) as stopped:
            scope["model"].set_params(verbose=observe).fit(scope["X"], scope["y"])
    finally:
        sys.setswitchinterval(interval)
    assert stopped.value.value > 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_fit():
    # A shell's background job starts with the signal ignored.
    code = (
        ENDLESS
        + """
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
model.fit(X, y)
"""
    )
    done = python(code)
    assert done.returncode == -signal.SIGINT
    assert "Predictor.fit" in done.stderr and "KeyboardInterrupt" in done.stderr


def test_verbose_prints_progress(mixture, capsys):
    ICA(verbose=True).fit(mixture[2])
    assert "of at most" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_numpy_makes_no_copy_of_the_input(large, dtype, order):
    X = np.asarray(large, dtype, order)
    y, ica, classifier = X[:, 0] > 0, ICA(method="fastica"), Classifier(max_epochs=1)
    classifier.fit(X[:200], y[:200])
    tracemalloc.start()
    ica.fit(X).transform(unbraid.Recording(X))
    classifier.predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10


def test_the_command_starts_without_numpy_and_files_need_no_scikit_learn(command):
    code = """
import sys, unbraid.__main__
print("numpy" in sys.modules)
unbraid.read, unbraid.features
print("sklearn" in sys.modules)
"""
    assert python(code).stdout.split() == ["False", "False"]
    assert command("--version").split() == ["unbraid", unbraid.__version__]
    command("info", "no such file.edf", status=1)
    command("--no-such-option", status=2)
