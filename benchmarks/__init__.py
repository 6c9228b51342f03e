"""Compare mo with other converters on real models. See docs/benchmarks.md."""
