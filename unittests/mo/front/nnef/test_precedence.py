import pytest

from mo.front.nnef.precedence import misread_line

HEADER = "extension KHR_enable_operator_expressions;\n"


@pytest.mark.parametrize(
    "expression", ["-a + b", "f(a * -2.0 - b)", "a / -b * c", "a ^ -2.0 * b", "!a && b", "-f(a, b)[0] if c else d"]
)
def test_misread(expression):
    assert misread_line(f"{HEADER}y = {expression};") == 2


@pytest.mark.parametrize(
    "expression",
    [
        *("(-a) + b", "a - b - c", "-a * b / c", "exp(-a) + 1.0", "[-1, a + b]", "a + -1e-5", "-cast<scalar>(a)"),
        *("a if !c else b + d", "-a; z = a + b", "f(label = '-a + b') # -a + b", "-(a + b)", "a[0] - b + c"),
    ],
)
def test_read_rightly(expression):
    assert misread_line(f"{HEADER}y = {expression};") is None
