"""Fixtures for all the Python tests. A test that lacks a file or a GPU is skipped."""

import ctypes
import os
import shutil
from pathlib import Path

import pytest
from made_up import grey_model, write_grey_clip
from needs import Asset, require


@pytest.fixture(scope="session")
def asset() -> Asset:
    """Gives the path of a real model or video below `$FRAMEJET_TEST_ASSETS`."""

    def find(name: str) -> Path:
        folder = os.environ.get("FRAMEJET_TEST_ASSETS")
        require(folder and Path(folder, name).exists(), f"{name} is not in FRAMEJET_TEST_ASSETS")
        return Path(folder, name)

    return find


@pytest.fixture(scope="session")
def command() -> str:
    """The path of the `framejet` command."""
    path = os.environ.get("FRAMEJET_COMMAND") or shutil.which("framejet")
    assert path, "set FRAMEJET_COMMAND to the path of the command"
    return path


@pytest.fixture(scope="session")
def gpu() -> str:
    """The first GPU's name as a device. Tests that use it have `gpu` in their name."""
    try:
        has_gpu = ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        has_gpu = False
    if not has_gpu:
        pytest.skip("no GPU")
    return "cuda"


@pytest.fixture(scope="session")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """See `grey_model`."""
    path = tmp_path_factory.mktemp("model") / "grey.onnx"
    path.write_bytes(grey_model())
    return path


@pytest.fixture(scope="session")
def clip(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """See `write_grey_clip`."""
    return write_grey_clip(tmp_path_factory.mktemp("clip") / "grey.y4m")
