"""Checks many random graphs, and saves those that fail. A worker process does it, as a runtime may crash or hang."""

import argparse
import gc
import multiprocessing
import random
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from unittests.random_graphs.checks import Checker, first_context
from unittests.random_graphs.generation import STEPS, beside_integer_product, generate, with_ranges

PATIENCE_SECONDS = 15
# ONNX's own inference errs on a few models, and ONNX Runtime drops a pair of Casts whose result a body reads.
_FAULTS_ON_VALID_SOURCES = "ShapeInferenceError", "Trying to get a TensorSeq, but got: (null)"
_STEPS = {step.__name__: step for step in STEPS}


def _case(options, seed):
    case = generate(random.Random(seed), [_STEPS[name] for name in options.favour], options.large)
    case = beside_integer_product(case) if options.quantized else case
    return with_ranges(case, random.Random(seed)) if options.ranges else case


def _work(options, seeds, pipe):
    gc.set_threshold(100_000)  # Graphs are full of cycles, and looking for them often takes much of the time.
    for seed in seeds:
        checker, failure = None, None
        try:
            checker = Checker(_case(options, seed))
            getattr(checker, f"check_{options.format}")()
        except Exception as error:
            if not checker and any(sign in str(error) for sign in _FAULTS_ON_VALID_SOURCES):
                pipe.send((None, {}, {"sources that ONNX Runtime does not run": 1}))
                continue
            stage = "" if checker else "the source does not run: "
            failure = f"{stage}{' '.join(str(error).split())[:300]}\n{traceback.format_exc()}"
        pipe.send((failure, checker.rules, checker.counts) if checker else (failure, {}, {}))


def _outcomes(options, seeds):
    """For each seed: the failure or None, the rules that fired, and other counts."""
    spawning, done = multiprocessing.get_context("spawn"), 0
    while done < len(seeds):
        ours, theirs = spawning.Pipe(duplex=False)
        worker = spawning.Process(target=_work, args=(options, seeds[done:], theirs), daemon=True)
        worker.start()
        theirs.close()
        try:
            while done < len(seeds):
                if not ours.poll(PATIENCE_SECONDS):
                    raise EOFError
                yield (outcome := ours.recv())
                done += 1
                if outcome[0]:  # The runtime may have spoiled its memory.
                    break
        except EOFError:
            yield "the process crashed or hung", {}, {}
            done += 1
        finally:
            worker.kill()


def _save(case, failure, folder):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(case.model, folder / "model.onnx")
    for run, feed in enumerate(case.feeds):
        np.savez(folder / f"feed_{run}.npz", **feed)
    (folder / "failure.txt").write_text(f"{failure}\n{case}")


def main(arguments=None):
    from unittests.random_graphs.__main__ import _outcomes  # A worker cannot find functions in `__main__`.

    parser = argparse.ArgumentParser(prog="python -m unittests.random_graphs", description=__doc__)
    parser.add_argument("format", choices=["onnx", "ir"])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--quantized", action="store_true", help="put an 8-bit product beside each graph")
    parser.add_argument("--favour", nargs="+", default=[], choices=_STEPS, metavar="STEP", help="take these more often")
    parser.add_argument("--large", action="store_true", help="draw sizes of up to 300, for the kernels that those get")
    parser.add_argument("--ranges", action="store_true", help="give the open sizes ranges, by --input_shape")
    parser.add_argument("--failures", type=Path, default=Path("out/random_graphs"), help="where they are saved")
    options = parser.parse_args(arguments)
    seeds, fired, totals = range(options.first, options.first + options.count), Counter(), Counter(failed=0)
    for seed, (failure, rules, counts) in zip(seeds, _outcomes(options, seeds), strict=True):
        fired.update(rules)
        totals.update(counts, graphs=1, failed=bool(failure))
        if failure:
            print(f"{seed}: {failure.splitlines()[0]}", flush=True)
            _save(_case(options, seed), failure, options.failures / f"{options.format}-{seed}")
    registry = first_context().registry
    registry.load_all_formats()
    rules = [rule.__name__ for rule in registry.rules if rule.group not in ("front", "lower")]
    idle = [name for name in rules if name not in fired]
    print(f"{len(rules) - len(idle)} of {len(rules)} optimizing rules fired. These did not: {', '.join(idle)}")
    print(", ".join(f"{what}: {count}" for what, count in sorted(totals.items())))
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    raise SystemExit(main())
