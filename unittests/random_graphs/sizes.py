"""A model is run at three sizes. A dimension is an int if it is the same at all of them, and else an `Open`."""

import operator

RUNS = 3


class Skip(Exception):
    """The step would make an invalid or ill-conditioned graph. What it has added is taken back."""


def need(condition):
    if not condition:
        raise Skip


def at(dim, run):
    return dim[run] if isinstance(dim, Open) else dim


def each(function, *dims):
    """The dimension that a function of others gives, run by run."""
    sizes = [int(function(*(at(dim, run) for dim in dims))) for run in range(RUNS)]
    return sizes[0] if len(set(sizes)) == 1 else Open(sizes)


def always(predicate, *dims):
    return each(predicate, *dims) == 1


def _lifted(function):
    return lambda self, other: each(function, self, other)


class Open(tuple):
    __add__ = __radd__ = _lifted(operator.add)
    __mul__ = __rmul__ = _lifted(operator.mul)
    __sub__, __floordiv__ = _lifted(operator.sub), _lifted(operator.floordiv)


def least(dim):
    return min(dim) if isinstance(dim, Open) else dim


def most(dim):
    return max(dim) if isinstance(dim, Open) else dim


def is_static(*dims):
    return not any(isinstance(dim, Open) for dim in dims)


def _broadcast(a, b):
    need(a == b or 1 in (a, b))
    return b if a == 1 else a


def broadcast(*shapes):
    result = ()
    for shape in shapes:
        lack = len(shape) - len(result)
        pairs = zip((1,) * lack + result, (1,) * -lack + tuple(shape), strict=True)
        result = tuple(a if a == b else each(_broadcast, a, b) for a, b in pairs)
    return result


def replaced(shape, axis, *dims):
    axis %= len(shape)
    return (*shape[:axis], *dims, *shape[axis + 1 :])
