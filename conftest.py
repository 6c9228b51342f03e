"""Settings for every test, and for the processes that tests start."""

import gc
import os

# `import openvino` reports usage unless this is set. Its only other switch is a file in the user's home folder.
os.environ["CI"] = "true"


def pytest_collection_finish():
    # Thousands of collected tests would otherwise be walked by every full collection.
    gc.freeze()


def pytest_addoption(parser):
    parser.addoption("--reverse-files", action="store_true", help="try the files of rules in the reverse order")
