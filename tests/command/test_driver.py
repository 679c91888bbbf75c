"""An NVIDIA driver that is installed, but does not start."""

import os
import subprocess
from pathlib import Path

from needs import program
from running import framejet


def test_falling_back_to_the_cpu_is_a_warning_unless_the_gpus_are_hidden(model, clip, tmp_path):
    source = "int cuDriverGetVersion(int* version) { *version = 11040; return 0; }"
    compiler = [program("cc"), "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiler, input=source, text=True, check=True)
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    for visible, level in ("0", "warning"), ("", "info"):
        environment["CUDA_VISIBLE_DEVICES"] = visible
        log = framejet("run", clip, "--model", model, "--max-frames=1", env=environment).log
        assert f"{level}: running on the CPU" in log and "CUDA 11.4" in log


def test_the_unit_loads_the_module_as_root_and_starts_without_it():
    unit = (Path(__file__).parents[2] / "examples/framejet.service").read_text().splitlines()
    steps = [line for line in unit if line.startswith("ExecStartPre=")]
    assert any("nvidia-uvm" in step for step in steps)
    assert all(step.startswith("ExecStartPre=-+") for step in steps)
