"""Engine, for arrays in host memory."""

import os
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy
import pytest
import tiny_models
from needs import Asset
from numpy.testing import assert_array_equal
from tiny_models import noise

import framejet

# A test that waits for this deadline times out.
HOUR_MS = 3_600_000
A, B = noise(1, 2, 3, seed=1), noise(1, 2, 3, seed=2)


@pytest.fixture
def pair(tmp_path: Path) -> framejet.Engine:
    return framejet.Engine(tiny_models.sum_and_product(tmp_path), device="reference")


def test_describes_itself(pair: framejet.Engine) -> None:
    assert list(pair.inputs) == [("a", "float32", (1, 2, 3)), ("in/b", "float32", (1, 2, 3))]
    assert [port.name for port in pair.outputs] == ["sum", "product"]
    assert (pair.device, pair.batch) == ("reference", 1)


def test_takes_inputs_by_position_name_or_dictionary(pair: framejet.Engine) -> None:
    second = {"in/b": B}
    for outputs in (pair(A, B), pair(A, **second), pair({"in/b": B, "a": A}), pair(second, a=A)):
        assert isinstance(outputs, tuple)
        assert_array_equal(outputs[0], A + B, strict=True)
        assert_array_equal(outputs[1], A * B, strict=True)


def test_outputs_are_the_callers_own(tmp_path: Path) -> None:
    engine = framejet.Engine(tiny_models.identity(tmp_path, "float32", A.shape), device="reference")
    first, second = engine(A), engine(B)
    del engine
    second += 1
    assert_array_equal(first, A)
    assert not numpy.shares_memory(first, A)


@pytest.mark.parametrize("shape", [(), (1, 5)])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint8", "int32", "int64", "bool"])
def test_every_dtype_comes_back(tmp_path: Path, dtype: str, shape: tuple[int, ...]) -> None:
    x = numpy.asarray(50 + 50 * noise(*shape)).astype(dtype)
    engine = framejet.Engine(tiny_models.identity(tmp_path, dtype, shape), device="reference")
    assert_array_equal(engine(x), x, strict=True)


def read_only(array: Any) -> Any:
    array.flags.writeable = False
    return array


LAYOUTS: dict[str, Callable[[], Any]] = {
    "transposed": lambda: noise(3, 2, 4).T,
    "sliced": lambda: noise(8, 5, 7)[1::2, 2:4, ::3],
    "reversed": lambda: noise(4, 2, 3)[::-1, :, ::-1],
    "broadcast": lambda: numpy.broadcast_to(noise(3), (4, 2, 3)),
    "read-only": lambda: read_only(noise(4, 2, 3)),
    "big-endian": lambda: noise(4, 2, 3).astype(">f4"),
    "misaligned": lambda: numpy.ndarray((4, 2, 3), "f4", b"?" + noise(24).tobytes(), 1),
    "float16": lambda: noise(4, 2, 3).astype("float16"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_takes_any_layout(pair: framejet.Engine, layout: str) -> None:
    a, b = LAYOUTS[layout](), noise(4, 2, 3, seed=5)
    assert_array_equal(pair(a, b)[0], a + b)


class OldProducer:
    """An array producer with the interface from before DLPack 1."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)

    def __dlpack__(self, stream: None = None) -> object:
        return self.array.__dlpack__()


def test_takes_any_dlpack_object_and_lets_go_of_it(pair: framejet.Engine) -> None:
    a = A.copy()
    is_alive = weakref.finalize(a, lambda: None)
    assert_array_equal(pair(OldProducer(a), B)[0], A + B)
    del a
    assert not is_alive.alive


def test_a_torch_tensor_gives_torch_tensors(pair: framejet.Engine) -> None:
    torch = pytest.importorskip("torch")
    total, _ = pair(torch.from_numpy(A).requires_grad_(), B)
    assert torch.equal(total, torch.from_numpy(A + B))


def test_an_output_may_be_sized_by_the_data(tmp_path: Path) -> None:
    engine = framejet.Engine(tiny_models.nonzero(tmp_path), device="reference")
    for x in (numpy.array([[0, 1, 0, 2, 3, 0]], "float32"), numpy.zeros((1, 6), "float32")):
        assert_array_equal(engine(x), numpy.array(x.nonzero()), strict=True)


@pytest.mark.parametrize(
    ("arrays", "named", "message"),
    [
        ([A], {}, r"pair.onnx: the input 'in/b' is missing: the model takes 'a' \(float32 1x2x3\)"),
        ([A, B, B], {}, "3 inputs were given: the model takes 'a'"),
        ([A, B], {"a": A}, "the input 'a' was given twice"),
        ([A, B], {"c": A}, "there is no input 'c'"),
        ([{0: A}], {}, "there is no input 0"),
        ([A[0], B], {}, "'a' is float32 2x3; it must be float32 1x2x3"),
        ([A[:0], B], {}, "'a' is float32 0x2x3; it must be float32 1x2x3"),
        ([A.astype("uint8"), B], {}, "'a' is uint8 1x2x3; it must be float32 1x2x3"),
        ([A.astype("float64"), B], {}, r"'a' .* is float64.* takes 'a' \(float32 1x2x3\)"),
        ([None, B], {}, "'a' .* must hold numbers"),
    ],
)
def test_a_wrong_input_is_told_what_is_expected(
    pair: framejet.Engine, arrays: list[Any], named: dict[str, Any], message: str
) -> None:
    with pytest.raises(framejet.ModelError, match=message):
        pair(*arrays, **named)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "fp64"}, "fp16"),
        ({"max_wait_ms": -1}, "from 0 to"),
        ({"max_wait_ms": float("nan")}, "finite"),
        ({"callers": 0}, "at least 1"),
    ],
)
def test_wrong_options_are_refused(tmp_path: Path, options: dict[str, Any], message: str) -> None:
    with pytest.raises(framejet.ConfigError, match=message):
        framejet.Engine(tiny_models.sum_and_product(tmp_path), **options)


def test_concurrent_callers_of_each_size_share_a_batch(tmp_path: Path) -> None:
    sizes = "1x2x2:1x2x3:8x2x9"
    engine = framejet.Engine(
        tiny_models.sum_and_product(tmp_path, "width"),
        device="cpu",
        shape={"a": sizes, "in/b": sizes},
        max_wait_ms=HOUR_MS,
        callers=3,
    )
    arrays = [noise(items, 2, width, seed=items) for items in (1, 2, 3) for width in (3, 7)]
    with ThreadPoolExecutor(len(arrays)) as pool:
        results = [pool.submit(engine, a, a) for a in arrays[:-1]]
        with pytest.raises(framejet.ModelError):
            engine(arrays[-1], arrays[-1].astype("int32"))
        results.append(pool.submit(engine, arrays[-1], arrays[-1]))
    for a, result in zip(arrays, results, strict=True):
        assert_array_equal(result.result()[1], a * a)
    assert (engine.counts.batches, engine.counts.items) == (2, 12)


def test_a_lone_caller_does_not_wait(tmp_path: Path) -> None:
    model = tiny_models.sum_and_product(tmp_path)
    engine = framejet.Engine(model, device="reference", batch=8, max_wait_ms=HOUR_MS)
    for _ in range(3):
        engine(A, B)
    assert engine.counts.batches == 3


def test_ctrl_c_ends_a_wait_and_leaves_the_engine_usable(tmp_path: Path) -> None:
    model = tiny_models.sum_and_product(tmp_path)
    engine = framejet.Engine(model, device="reference", batch=2, max_wait_ms=HOUR_MS, callers=2)
    # The timer's thread needs the GIL, too.
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        engine(A, B)
    two = noise(2, 2, 3)
    assert_array_equal(engine(two, two)[0], two + two)
    assert engine.counts.items == 2


def test_a_program_ends_while_a_daemon_thread_calls_and_imports_no_torch(tmp_path: Path) -> None:
    program = """if True:
        import sys, threading, numpy, framejet
        engine = framejet.Engine(sys.argv[1], device="reference")
        x, has_run = numpy.zeros((1, 2, 3), "float32"), threading.Event()
        def work():
            while engine(x, x):
                has_run.set()
        threading.Thread(target=work, daemon=True).start()
        has_run.wait()
        assert not {"torch", "cupy"} & set(sys.modules)
    """
    model = tiny_models.sum_and_product(tmp_path)
    subprocess.run([sys.executable, "-c", program, model], check=True, timeout=120)


def test_gives_what_the_command_gives(tmp_path: Path, asset: Asset, command: str) -> None:
    model = asset("models/plate_colour.onnx")
    engine = framejet.Engine(model, device="cpu")
    (port,) = engine.inputs
    x = noise(*port.shape)
    numpy.save(tmp_path / "x.npy", x)
    arguments = ["--device", "cpu", "--input", f"{port.name}={tmp_path / 'x.npy'}"]
    subprocess.run([command, "infer", model, *arguments, "--out", tmp_path / "out"], check=True)
    (written,) = (tmp_path / "out").iterdir()
    assert_array_equal(engine(x), numpy.load(written), strict=True)
