import errno
import os
import tempfile
import threading

import numpy as np
import pytest

from mo.back.weights import write_weights
from mo.context import Context
from mo.graph.arrays import ComputedArray
from mo.utils.error import Error

MATRIX = np.arange(300 * 400, dtype=np.float32).reshape(300, 400)


def computed(function, argument=MATRIX):
    return ComputedArray(argument.dtype, argument.shape[::-1], function, [argument])


def written(entries):
    with tempfile.TemporaryFile() as file:
        write_weights(file, entries, Context())
        file.seek(0)
        return file.read()


def refuse_to_start(thread):
    raise RuntimeError("can't start new thread")


@pytest.mark.parametrize("has_threads", [True, False])
def test_each_value_follows_its_head_in_order(monkeypatch, has_threads):
    if not has_threads:
        monkeypatch.setattr(threading.Thread, "start", refuse_to_start)
    twice, small = computed(np.transpose), np.int8([1, 2, 3])
    entries = [(b"a", small), (b"", twice), (b"bc", computed(lambda x: -x.T)), (b"d", twice), (b"e", small)]
    parts = b"a", small.tobytes(), MATRIX.T.tobytes(), b"bc", (-MATRIX.T).tobytes(), b"d", MATRIX.T.tobytes()
    assert written(entries) == b"".join(parts) + b"e\1\2\3"


@pytest.mark.parametrize(("rows", "ahead"), [(2, False), (300, True), (10_000, False)])
def test_only_values_of_middling_size_are_computed_ahead(rows, ahead):
    threads = []

    def transpose(x):
        threads.append(threading.current_thread())
        return x.T

    written([(b"", computed(transpose, np.zeros((rows, 400), np.float32)))])
    assert [thread is not threading.current_thread() for thread in threads] == [ahead]


def test_a_failure_on_the_other_thread_reaches_the_caller():
    def fail(x):
        raise Error("the file changed")

    with pytest.raises(Error, match="the file changed"):
        written([(b"", computed(np.transpose)), (b"", computed(fail))])


def test_large_weights_are_written_without_threads_too(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", refuse_to_start)
    large = np.arange(3 << 20, dtype=np.int32)
    assert written([(b"", large)]) == large.tobytes()


def test_an_error_that_only_an_early_sync_meets_reaches_the_caller(monkeypatch):
    failed = threading.Event()

    def fail(descriptor):
        failed.set()
        raise OSError(errno.EIO, "Input/output error")

    def wait_for_the_sync(x):
        failed.wait(30)
        return x.T

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="Input/output error"):
        written([(b"", np.zeros(8 << 20, np.int8)), (b"", computed(wait_for_the_sync))])
