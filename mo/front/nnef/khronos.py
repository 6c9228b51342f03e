"""Calls Khronos's parser and interpreter in a process of their own, so that no model can bring this one down."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

from mo.utils.error import Refusal


class Failure(Exception):
    """What went wrong in the other process, as a clause."""


def call(job: str, *arguments: Any, seconds: float | None = None) -> Any:
    """Run one of the jobs of `_child.py`."""
    if find_spec("_nnef") is None:
        raise Refusal("reading NNEF needs the nnef package. Install it with `pip install nnef`, or mo's extra [nnef].")
    command = [sys.executable, "-P", os.path.join(os.path.dirname(__file__), "_child.py")]
    request = pickle.dumps(sys.path) + pickle.dumps((job, arguments))
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # Each thread would count against the memory limit.
    try:
        done = subprocess.run(command, input=request, capture_output=True, timeout=seconds, env=environment)
    except subprocess.TimeoutExpired:
        raise Failure(f"it did not finish in {seconds} seconds") from None
    if done.returncode:
        raise Failure("the nnef package crashed on it")
    failure, answer = pickle.loads(done.stdout)
    if failure is not None:
        raise Failure(failure)
    return answer
