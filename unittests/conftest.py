import pytest

pytest.register_assert_rewrite("unittests.conversion")

from mo.loading import registry  # noqa: E402
from unittests.command import command  # noqa: E402, F401


@pytest.fixture(autouse=True)
def order_of_files(request, monkeypatch):
    if request.config.getoption("reverse_files"):
        in_order = registry.in_order_of_contents
        monkeypatch.setattr(registry, "in_order_of_contents", lambda modules: in_order(modules)[::-1])
