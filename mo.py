#!/usr/bin/env python3
"""Runs mo from a checkout. It is not installed, as it would shadow the package."""

from mo.cli.main import run

if __name__ == "__main__":
    run()
