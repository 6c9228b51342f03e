import pytest

pytest.register_assert_rewrite("unittests.conversion")

from unittests.command import command  # noqa: E402, F401
