"""The directions in which the packages may import each other: see docs/architecture.md."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EVERYWHERE = "mo.utils.error", "mo.limits"
SHARED = "mo", "extensions.ops", "extensions.common"
MAY_IMPORT = {
    "mo/graph": ("mo.graph",),
    "mo/ops": ("mo.graph", "mo.ops"),
    "mo/middle": ("mo.graph", "mo.ops", "mo.middle", "mo.passes", "mo.context"),
    "mo": ("mo",),
    "extensions/ops": ("mo", "extensions.ops"),
    "extensions/common": SHARED,
    "extensions/front": (*SHARED, "extensions.front"),
    "extensions/middle": (*SHARED, "extensions.middle"),
    "extensions/back": (*SHARED, "extensions.back", "extensions.middle.stages"),
}


def imports(body, lazy_ones):
    """What runs at import, and with `lazy_ones` what functions import too. Never what only annotations need."""
    for statement in body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)
        elif isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            yield from imports(statement.orelse, lazy_ones)
        elif lazy_ones or not isinstance(statement, ast.FunctionDef):
            yield from imports(ast.iter_child_nodes(statement), lazy_ones)


def is_within(module, packages):
    return any(module == package or module.startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_downwards(folder):
    found = [
        (path.relative_to(ROOT).as_posix(), module)
        for path in sorted((ROOT / folder).rglob("*.py"))
        for module in imports(ast.parse(path.read_text()).body, lazy_ones=not folder.startswith("mo/"))
        if is_within(module, ["mo", "extensions"])
    ]
    assert found
    assert [entry for entry in found if not is_within(entry[1], (*MAY_IMPORT[folder], *EVERYWHERE))] == []
