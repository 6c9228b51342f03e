"""The built-in ops, extractors and passes."""

import mo  # noqa: F401 (It provides Model Optimizer's module paths, of which some are in this package.)
