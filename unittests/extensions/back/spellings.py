"""Small models, and the spellings of transformers' parts, for the tests of fusions."""

import numpy as np

from mo.builder import Builder

LOWEST = np.finfo(np.float32).min


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def model_of(function, *inputs, opset=17, dtype=np.float32):
    """Each input is a shape, or a dtype and a shape."""
    b = Builder(opset)
    typed = (entry if isinstance(entry, tuple) else (dtype, entry) for entry in inputs)
    results = function(b, *(b.input(f"x{idx}", *entry) for idx, entry in enumerate(typed)))
    results = results if isinstance(results, tuple) else (results,)
    return b.model(**{f"y{idx}": result for idx, result in enumerate(results)})
