import subprocess
from pathlib import Path

import pytest

import framejet
from framejet import _native


def test_the_version_is_the_commands(command: str) -> None:
    printed = subprocess.check_output([command, "--version"], text=True)
    assert framejet.__version__ in printed.split()


def test_the_stub_is_that_of_the_native_module() -> None:
    generator = pytest.importorskip("nanobind.stubgen").StubGen(_native)
    generator.put(_native)
    kept = Path(framejet.__file__).with_name("_native.pyi").read_text()
    assert kept == generator.get(), "write it anew: cmake --build build --target python_stub"
