import pytest

from mo.graph import dims
from mo.graph.facts import Unknown

N, M = dims.symbol("n"), dims.symbol("m")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((N + 1) * (M + 1) - N - M, M * N + 1),
        (N * M * 768 // (N * 64), 12 * M),
        ((N // 2) // 2, N // 4),
        (dims.ceil_divide(dims.ceil_divide(N, 2), 2), (N + 3) // 4),
        ((4 * N + 6) % 4, 2),
        (dims.minimum(N, N + 1), N),
        (dims.broadcast([dims.minimum(N, 512)], [N])[0], N),
    ],
)
def test_equal_dimensions_are_proved_so(a, b):
    assert a == b and hash(a) == hash(b)


@pytest.mark.parametrize(
    ("a", "b"),
    [(N // 2 * 2, N), (N, M), (dims.broadcast([N], [M])[0], N), (dims.broadcast([dims.minimum(N, 1)], [M])[0], M)],
)
def test_dimensions_that_may_or_may_not_be_equal(a, b):
    assert a != b and not dims.differ(a, b)


def test_an_ordering_is_proved_or_unknown():
    assert N < N + 1 and not N < 0 and dims.differ(N + 1, 0)
    for question in lambda: N < M, lambda: N > 0, lambda: int(N), lambda: bool(N):
        with pytest.raises(Unknown):
            question()


def test_a_total_is_the_sum():
    n, m = dims.symbol("n"), dims.symbol("m")
    for parts in [], [2, 3], [n, 1, m * n, n, -1], [n, -n, 4]:
        assert dims.total(parts) == sum(parts)
