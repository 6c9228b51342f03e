"""Time mo beside ovc, onnxslim and onnxsim on real models, and print Markdown tables."""

import argparse
import os
import platform
import sys
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from tqdm import tqdm

from benchmarks.decoding import LANGUAGE_CONVERTERS, has_cache, next_token
from benchmarks.growth import measure_growth
from benchmarks.latency import feed_for, load
from benchmarks.measure import CONVERTERS, compare, count_ops
from benchmarks.models import INPUTS, LANGUAGE_MODELS, MODELS, fetch
from benchmarks.report import growth_table, measurements_table, ratios_table


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mo", "benchmarks")
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="MODEL", help=f"default: all of {', '.join(MODELS | LANGUAGE_MODELS)}"
    )
    parser.add_argument("--models", type=Path, metavar="DIR", help="use DIR/*/model.onnx and fetch nothing")
    parser.add_argument("--cache", type=Path, default=cache, metavar="DIR", help="for fetched models (%(default)s)")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="rounds to measure (%(default)s)")
    parser.add_argument("--growth", action="store_true", help="instead, time mo on ever longer chains of nodes")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.growth:
        print(growth_table(measure_growth(options.runs)))
        return

    known = [*MODELS, *LANGUAGE_MODELS]
    if options.models:
        known = sorted(path.parent.name for path in options.models.glob("*/model.onnx"))
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no model is named {', '.join(unknown)}; there are: {', '.join(known) or 'none'}")
    models = {}
    for name in options.names or known:
        if path := options.models / name / "model.onnx" if options.models else fetch(name, options.cache):
            models[name] = path
    if not models:
        sys.exit("there is no model to convert")

    converters = [converter for converter in CONVERTERS if find_spec(converter.package)]
    if missing := [converter.name for converter in CONVERTERS if converter not in converters]:
        print(f'{", ".join(missing)} left out; install them with: pip install ".[benchmarks]"', file=sys.stderr)
    plain, decoders = {}, {}
    for name, path in tqdm(models.items(), disable=None):
        if has_cache(path):
            decoders[name] = compare(LANGUAGE_CONVERTERS, path, options.runs, partial(next_token, path))
        else:
            feed = feed_for(path, INPUTS.get(name, {}))
            plain[name] = compare(converters, path, options.runs, lambda result, feed=feed: partial(load(result), feed))

    packages = ["onnx", *(converter.package for converter in converters if converter.package != "mo")]
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"Best of {options.runs} on {machine}; Python {platform.python_version()}, {versions}.\n")
    for results in filter(None, (plain, decoders)):
        source_ops = {name: count_ops(models[name]) for name in results}
        print(measurements_table(results, source_ops), ratios_table(results), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    main()
