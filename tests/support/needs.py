"""What a test does when this machine lacks something that CI has."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

Asset = Callable[[str], Path]
CONDA_BIN = Path(__file__).resolve().parents[2] / ".deps/conda/bin"


def require(value, reason):
    """Gives `value` if it is true. Otherwise it skips the test, or fails it in a strict run."""
    if not value:
        (pytest.fail if "FRAMEJET_TEST_STRICT" in os.environ else pytest.skip)(reason)
    return value


def program(name):
    """The path of a program on `$PATH`, in /usr/sbin, or from `scripts/setup servers`."""
    folders = os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(CONDA_BIN)])
    return require(shutil.which(name, path=folders), f"no {name}")
