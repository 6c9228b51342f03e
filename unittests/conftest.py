import sys

import pytest

pytest.register_assert_rewrite("unittests.conversion")

from mo.graph.node import ClassicNode  # noqa: E402
from mo.loading import registry  # noqa: E402
from unittests.command import command  # noqa: E402, F401


@pytest.fixture(autouse=True)
def order_of_files(request, monkeypatch):
    if request.config.getoption("reverse_files"):
        in_order = registry.in_order_of_contents
        monkeypatch.setattr(registry, "in_order_of_contents", lambda modules: in_order(modules)[::-1])


@pytest.fixture(autouse=True)
def no_dotted_attributes_in_built_in_code(monkeypatch):
    """The nodes of most tests answer to `node.k`, but the command's do not."""

    def for_users_only(method):
        def guarded(node, key, *value):
            if sys._getframe(1).f_globals["__name__"].startswith(("mo.", "extensions.")) and key[0] != "_":
                pytest.fail(f"built-in code uses node.{key}")
            return method(node, key, *value)

        guarded.__code__ = guarded.__code__.replace(co_filename="<guard>")  # Messages must not blame this file.
        return guarded

    for name in "__getattr__", "__setattr__":
        monkeypatch.setattr(ClassicNode, name, for_users_only(getattr(ClassicNode, name)))
