"""Leaving early, Ctrl-C, threads and the interpreter's end. A fault here is a hang or a crash."""

import ctypes
import gc
import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from made_up import CLIP_FRAMES

import framejet

Script = Callable[[str], "subprocess.Popen[str]"]
PATIENCE_SECONDS = 60


def find_nothing(outputs: object) -> tuple[list[Any], ...]:
    return [], [], []


def threads_and_files() -> tuple[int, int]:
    return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))


def comes_true(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


@pytest.fixture
def script(clip: Path, model: Path, tmp_path: Path) -> Iterator[Script]:
    """Starts Python code that has `framejet`, `clip` and `model`, in `tmp_path`."""
    processes = []

    def start(code: str) -> "subprocess.Popen[str]":
        head = f"import os; os.chdir({str(tmp_path)!r})\n"
        path = f"import framejet; clip, model = {str(clip)!r}, {str(model)!r}\n"
        words = [sys.executable, "-u", "-c", path + head + textwrap.dedent(code)]
        pipe = subprocess.PIPE
        processes.append(subprocess.Popen(words, stdout=pipe, stderr=pipe, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def end_of(process: "subprocess.Popen[str]") -> tuple[int, str]:
    _, errors = process.communicate(timeout=PATIENCE_SECONDS)
    return process.returncode, errors


@pytest.mark.parametrize("decoder", [None, find_nothing])
def test_leaving_a_loop_frees_all(clip: Path, model: Path, tmp_path: Path, decoder: Any) -> None:
    out = tmp_path / "out.jsonl"

    def leave_early() -> None:
        for frame in framejet.run(clip, model=model, loop=True, out=out, decoder=decoder):
            if frame.frame == 3:
                break

    leave_early()  # The inference library keeps a pool of threads from its first use on.
    threads, files = threads_and_files()
    gc.disable()
    try:
        for _ in range(5):
            leave_early()
    finally:
        gc.enable()
    assert comes_true(lambda: threads_and_files()[0] <= threads + 1)
    assert threads_and_files()[1] == files
    assert str(clip) not in {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
    assert threading.active_count() == 1
    numbers = [json.loads(line)["frame"] for line in out.read_text().splitlines()]
    assert len(numbers) > 3 and numbers == list(range(len(numbers)))


def test_leaving_a_loop_frees_gpu_memory(asset: Callable[[str], Path], gpu: str) -> None:
    video, model = asset("video/pets09.mp4"), asset("models/yolov8n.onnx")
    if {"torch", "cupy"} & sys.modules.keys():
        pytest.skip("another test's library holds the GPU's context: run this file alone")
    driver = ctypes.CDLL("libcuda.so.1")

    def has_context() -> bool:
        flags, is_active = ctypes.c_uint(), ctypes.c_int()
        driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(is_active))
        return bool(is_active.value)

    # All of its memory goes with the context, and free memory depends on other processes too.
    assert not has_context()
    for frame in framejet.run(video, model=model, device=gpu, tune="off", batch=2):
        assert has_context()
        if frame.frame == 3:
            break
    assert not has_context()


def test_a_pipeline_that_is_never_run_warns(clip: Path, model: Path, tmp_path: Path) -> None:
    out = tmp_path / "out.jsonl"
    out.write_text("earlier results")
    with pytest.warns(RuntimeWarning, match="iterate over it"):
        framejet.run(clip, model=model, out=out)
    assert out.read_text() == "earlier results"


def test_threads_share_a_pipeline_and_run_while_it_waits(clip: Path, model: Path) -> None:
    numbers: list[int] = []
    with framejet.Pipeline({"keep_open": True}, model=model) as pipeline:

        def read() -> None:
            for frame in pipeline:
                numbers.append(frame.frame)

        readers = [threading.Thread(target=read) for _ in range(3)]
        for reader in readers:
            reader.start()
        pipeline.add_source(clip)
        assert comes_true(lambda: len(numbers) == CLIP_FRAMES)
    for reader in readers:
        reader.join(PATIENCE_SECONDS)
    assert sorted(numbers) == list(range(CLIP_FRAMES)) and threading.active_count() == 1


def test_a_decoder_may_close_its_pipeline(clip: Path, model: Path) -> None:
    def close(outputs: object) -> tuple[list[Any], ...]:
        pipeline.close()
        return [], [], []

    pipeline = framejet.run(clip, model=model, loop=True, decoder=close)
    with pytest.raises(framejet.Error, match="decoder has ended"):
        pipeline.finish()


@pytest.mark.parametrize("wait", ["list(run)", "run.finish()"])
def test_ctrl_c_ends_the_wait_for_a_silent_camera(script: Script, wait: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as camera:
        camera.settimeout(PATIENCE_SECONDS)
        url = f"rtsp://127.0.0.1:{camera.getsockname()[1]}/stream"
        process = script(f"run = framejet.run({url!r}, model=model, timeout=600); print(); {wait}")
        with camera.accept()[0]:
            assert process.stdout and process.stdout.readline()
            process.send_signal(signal.SIGINT)
            status, errors = end_of(process)
    assert status == -signal.SIGINT and "KeyboardInterrupt" in errors.splitlines()


def test_ctrl_c_ends_the_wait_for_a_model(script: Script) -> None:
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.settimeout(PATIENCE_SECONDS)
        process = script(f"""
            os.environ["HF_ENDPOINT"] = "http://127.0.0.1:{hub.getsockname()[1]}"
            os.environ.update(FRAMEJET_CACHE=".", HF_HOME=".", no_proxy="*")
            try:
                framejet.run(clip, model="hf://some/slow/model.onnx")
            except KeyboardInterrupt:
                raise SystemExit(7)
        """)
        with hub.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert end_of(process)[0] == 7


@pytest.mark.parametrize("decoder", ["None", "lambda outputs: ([], [], [])"])
def test_the_interpreters_end_completes_the_outputs(
    script: Script, tmp_path: Path, decoder: str
) -> None:
    process = script(f"""
        import threading
        options = dict(model=model, loop=True, device="cpu", decoder={decoder})
        options["preprocess"] = dict(color="rgb", scale=1 / 255)
        kept = framejet.run(clip, out="kept.jsonl", stats="stats.json", **options)
        busy = framejet.run(clip, **options)
        next(kept), next(busy)
        threading.Thread(target=lambda: [None for frame in busy], daemon=True).start()
    """)
    assert end_of(process) == (0, "")
    written = len((tmp_path / "kept.jsonl").read_text().splitlines())
    assert written == json.loads((tmp_path / "stats.json").read_text())["frames"] > 0


def test_a_program_without_logging_gets_the_log_on_standard_error(script: Script) -> None:
    status, errors = end_of(script("framejet.run(clip, model=model).finish()"))
    assert status == 0 and errors.startswith("info: running on")
