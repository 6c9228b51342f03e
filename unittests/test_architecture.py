"""What import-linter cannot see of docs/architecture.md."""

import re
from pathlib import Path

from mo.formats import FORMATS
from mo.loading.folders import format_folders

ROOT = Path(__file__).parents[1]


def lines_with(pattern, folder, but=()):
    files = [path.relative_to(ROOT).as_posix() for path in sorted((ROOT / folder).rglob("*.py"))]
    assert files
    texts = ((name, (ROOT / name).read_text()) for name in files if not name.startswith(but))
    return [f"{name}: {line.strip()}" for name, text in texts for line in text.splitlines() if re.search(pattern, line)]


def test_only_a_formats_own_rules_ask_which_target_it_is():
    own = "extensions/back/ir/", "extensions/back/onnx/", "extensions/front/onnx/"
    assert lines_with(r"target\.(format|opset)|(Onnx|IR)Target", "extensions", but=own) == []


def test_rules_for_every_target_ask_it_nothing():
    assert lines_with(r"(build|context)\.target", "extensions/middle") == []


def test_priorities_have_names():
    assert lines_with(r"priority=-?\d", "extensions") == []


def test_built_in_code_knows_an_op_by_its_class():
    assert lines_with(r'\.op (==|!=|in|not in) \(?"(?!Const|Parameter|Result)', "extensions") == []


def test_each_format_has_its_parts_and_its_folders():
    for entry in FORMATS.values():
        for part in "reader", "source", "target", "writer", "runtime":
            assert getattr(entry, part) is None or entry.load(part)
    wanted = [f"front/{name}" for name in FORMATS] + [f"back/{x.name}" for x in FORMATS.values() if x.target]
    assert format_folders() == sorted(wanted)
