"""Importing built-in modules on demand must change nothing but the time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from mo.builder import Builder

ROOT = Path(__file__).parents[2]
RULE = """
from extensions.ops.elementwise import {op}
from mo.middle.rules import rule

@rule({op})
def drop_it(x):
    return x
"""
ANSWERS = """
import sys
from mo.front.onnx.mapping import Row
from mo.registry import Registry

registry = Registry()
registry.load_all_formats()
for subject in sys.stdin.read().split():
    found = [item for _, item in registry.about(subject)]
    print(subject, [getattr(item, "__name__", None) or (item.subjects, getattr(item, "since", 0)) for item in found])
"""


class Checkout:
    def __init__(self, folder):
        self.folder, self.environment = folder, os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}
        for package in "mo", "extensions":
            shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("catalog.cpython*"))
        shutil.rmtree(folder / "extensions/__pycache__", ignore_errors=True)  # A fresh clone has none.
        b = Builder(opset=13)
        onnx.save(b.model(y=b.Cos(b.Sin(b.input("x", np.float32, [2])))), folder / "in.onnx")

    def python(self, *words, **options):
        command = [sys.executable, *words]
        return subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True, **options)

    def convert(self):
        """The XML, and whether a module for ops that the model lacks was imported."""
        code = "import sys, mo.main; mo.main.main(['-m', 'in.onnx']); print('extensions.ops.text' in sys.modules)"
        done = self.python("-c", code, check=True)
        return (self.folder / "in.xml").read_text(), done.stdout.endswith("True\n")

    def catalogs(self):
        return list((self.folder / "extensions/__pycache__").glob("catalog*"))


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_the_second_conversion_imports_less_and_gives_the_same(checkout):
    xml, imported_all = checkout.convert()
    assert imported_all and 'type="Sin"' in xml
    assert checkout.convert() == (xml, False)


def test_the_answers_do_not_depend_on_the_order_of_imports(checkout):
    subjects = sorted({schema.name for schema in onnx.defs.get_all_schemas()}, reverse=True)
    first, second = (checkout.python("-c", ANSWERS, input=" ".join(subjects), check=True).stdout for _ in range(2))
    assert checkout.catalogs() and "merge_transposes" in first and first == second


def test_a_new_or_changed_module_counts_at_once(checkout):
    checkout.convert()
    module = checkout.folder / "extensions/middle/newcomer.py"
    module.write_text(RULE.format(op="Atanh"))
    assert 'type="Sin"' in checkout.convert()[0]
    module.write_text(RULE.format(op="Sin"))
    assert 'type="Sin"' not in checkout.convert()[0]


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: b"N"])
def test_a_damaged_catalog_is_made_anew(checkout, damage):
    xml, _ = checkout.convert()
    (catalog,) = checkout.catalogs()
    catalog.write_bytes(damage(catalog.read_bytes()))
    assert [checkout.convert(), checkout.convert()] == [(xml, True), (xml, False)]


def test_none_is_kept_where_bytecode_is_not(checkout):
    checkout.environment["PYTHONDONTWRITEBYTECODE"] = "1"
    assert checkout.convert()[1] and not checkout.catalogs()


def test_a_place_that_cannot_be_written_only_costs_time(checkout):
    xml, _ = checkout.convert()
    (catalog,) = checkout.catalogs()
    catalog.unlink()
    catalog.mkdir()
    assert checkout.convert() == (xml, True) and checkout.catalogs() == [catalog]
