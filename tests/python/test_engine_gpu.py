"""Engine, for PyTorch's and CuPy's arrays. A stream that is kept busy shows a missing wait."""

import ctypes
import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy
import pytest
import tiny_models
from numpy.testing import assert_array_equal
from tiny_models import noise

import framejet

BUSY_CYCLES = 400_000_000
X = noise(1, 3, 20, 20, seed=1)


@pytest.fixture
def torch(gpu: str) -> Any:
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(gpu: str) -> Any:
    return pytest.importorskip("cupy")


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tiny_models.convolutions(tmp_path_factory.mktemp("models"))


@pytest.fixture
def engine(gpu: str, model: Path) -> framejet.Engine:
    return framejet.Engine(model, device=gpu, batch=4, tune="off")


class Foreign:
    """An array of a library that framejet knows only by DLPack."""

    def __init__(self, array: Any) -> None:
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def keep_busy(cupy: Any) -> None:
    source = """extern "C" __global__ void spin(long long cycles) {
      for (long long start = clock64(); clock64() - start < cycles;) {}
    }"""
    cupy.RawKernel(source, "spin")((1,), (1,), (numpy.int64(BUSY_CYCLES),))


def test_gpu_engine_gives_each_library_its_own_kind(
    engine: framejet.Engine, model: Path, torch: Any, cupy: Any
) -> None:
    expected = engine(X)
    assert isinstance(expected, numpy.ndarray)
    reference = framejet.Engine(model, device="reference")(X)
    assert numpy.abs(expected - reference).max() < 0.01 * numpy.abs(reference).max()

    y = engine(torch.from_numpy(X).cuda().requires_grad_())
    assert isinstance(y, torch.Tensor) and y.is_cuda
    assert_array_equal(y.cpu().numpy(), expected, strict=True)
    y = engine(cupy.asarray(X))
    assert isinstance(y, cupy.ndarray)
    assert_array_equal(y.get(), expected, strict=True)

    y = engine(Foreign(cupy.asarray(X)))
    assert isinstance(y, framejet.GpuTensor)
    assert (y.shape, y.dtype, y.device) == (expected.shape, "float32", "cuda:0")
    assert torch.from_dlpack(y).data_ptr() == cupy.from_dlpack(y).data.ptr
    assert_array_equal(cupy.from_dlpack(y).get(), expected, strict=True)
    assert_array_equal(torch.from_dlpack(y.__dlpack__()).cpu().numpy(), expected, strict=True)
    with pytest.raises(BufferError):
        y.__dlpack__(dl_device=(1, 0))
    assert engine.counts.copied_bytes == 0


def trace_host_and_gpu_calls(model: Path, device: str) -> tuple[list[str], list[str]]:
    torch = pytest.importorskip("torch")
    engine = framejet.Engine(model, device=device, batch=4, tune="off")

    def trace(x: Any) -> list[str]:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            for _ in range(5):
                engine(x)
            torch.cuda.synchronize()
        return [event.name for event in profile.events()]

    x = torch.from_numpy(X).cuda()
    engine(x)
    return trace(X), trace(x)


def test_gpu_tensor_never_touches_the_host(gpu: str, model: Path, torch: Any) -> None:
    # A process that has profiled has been seen to abort as it exits, after Python has ended.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        control, names = process.submit(trace_host_and_gpu_calls, model, gpu).result()
    assert any("Memcpy HtoD" in name for name in control), "the profiler must see our copies"
    assert any(name.startswith("conv_") for name in names)
    assert not [name for name in names if any(w in name for w in ("Memcpy", "Malloc", "MemAlloc"))]


def test_gpu_call_follows_a_slow_producer_without_waiting(
    engine: framejet.Engine, torch: Any
) -> None:
    source = torch.from_numpy(X).cuda()
    x = torch.zeros_like(source)
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        engine(x).clone()  # Whatever is loaded or allocated on first use may wait.
        torch.cuda._sleep(5 * BUSY_CYCLES)
        x.copy_(source)
        y = engine(x).clone()
        assert not side.query()
        assert_array_equal(y.cpu().numpy(), engine(X))


@pytest.mark.parametrize("kind", ["own", "legacy", "per-thread", "foreign"])
def test_gpu_call_follows_cupys_streams(engine: framejet.Engine, cupy: Any, kind: str) -> None:
    source, x = cupy.asarray(X), cupy.zeros(X.shape, "float32")
    engine(x)
    cupy.cuda.Device().synchronize()
    streams = {"legacy": cupy.cuda.Stream.null, "per-thread": cupy.cuda.Stream.ptds}
    with streams.get(kind, cupy.cuda.Stream(non_blocking=True)):
        keep_busy(cupy)
        x[...] = source
        y = cupy.from_dlpack(engine(Foreign(x))) if kind == "foreign" else engine(x)
        assert_array_equal(y.get(), engine(X))


@pytest.mark.parametrize("wrap", [lambda x: x, Foreign], ids=["torch", "foreign"])
def test_gpu_input_may_be_freed_while_the_engine_is_behind(
    engine: framejet.Engine, torch: Any, wrap: Any
) -> None:
    source = torch.from_numpy(X).cuda()
    slow, own = torch.cuda.Stream(), torch.cuda.Stream()
    for stream in (slow, own):
        with torch.cuda.stream(stream):
            engine(wrap(torch.full_like(source, 7)))
    torch.cuda.synchronize()
    # The same thread, so that the two calls do not wait to share a batch.
    with torch.cuda.stream(slow):
        torch.cuda._sleep(BUSY_CYCLES)
        engine(source)
    with torch.cuda.stream(own):
        y = engine(wrap(source.clone()))
        torch.full_like(source, 7)
        assert_array_equal(torch.from_dlpack(y).cpu().numpy(), engine(X))


def test_gpu_output_may_be_dropped_while_it_is_read(engine: framejet.Engine, cupy: Any) -> None:
    x, other = cupy.asarray(X), cupy.asarray(-X)
    kept = cupy.zeros(engine.outputs[0].shape, "float32")
    cupy.cuda.Device().synchronize()
    y = engine(Foreign(x))
    with cupy.cuda.Stream(non_blocking=True):
        borrowed = cupy.from_dlpack(y)
        address = borrowed.data.ptr
        keep_busy(cupy)
        kept[...] = borrowed
    gc.collect()  # Only the tensor keeps that stream now.
    del y, borrowed
    assert cupy.from_dlpack(engine(Foreign(other))).data.ptr == address
    cupy.cuda.Device().synchronize()
    assert_array_equal(kept.get(), engine(X))


def test_gpu_outputs_stay_as_they_are(engine: framejet.Engine, torch: Any) -> None:
    arrays = [noise(items, 3, 20, 20, seed=items) for items in (1, 3, 9)]
    outputs = [engine(wrap(torch.from_numpy(x).cuda())) for x in arrays for wrap in (Foreign, abs)]
    expected = [engine(each) for x in arrays for each in (x, abs(x))]
    for y, wanted in zip(outputs, expected, strict=True):
        assert_array_equal(torch.from_dlpack(y).cpu().numpy(), wanted)


def test_gpu_inputs_may_have_any_layout(engine: framejet.Engine, torch: Any, cupy: Any) -> None:
    big = torch.from_numpy(noise(6, 4, 40, 21)).cuda()
    stack = big[:, :3, :20, :20].contiguous()
    for x in (
        big[1:, 1:, ::2, 1:],
        stack.to(memory_format=torch.channels_last),
        big[:2, :1, :20, :20].expand(2, 3, 20, 20),
        big.flatten()[1:1201].view(1, 3, 20, 20),
        stack.half(),
    ):
        assert_array_equal(engine(x).cpu().numpy(), engine(x.cpu().numpy()))
    assert_array_equal(engine(cupy.asarray(X)[:, ::-1, ::-1]).get(), engine(X[:, ::-1, ::-1]))


def test_gpu_callers_share_a_batch(gpu: str, model: Path, torch: Any) -> None:
    alone = framejet.Engine(model, device=gpu, batch=8, tune="off")
    shared = framejet.Engine(model, device=gpu, batch=8, tune="off", callers=3, max_wait_ms=20_000)

    def call(x: Any) -> Any:
        with torch.cuda.stream(torch.cuda.Stream()):
            on_gpu = torch.from_numpy(x).cuda()
            torch.cuda._sleep(BUSY_CYCLES // 4 * len(x))
            return shared(-on_gpu).cpu().numpy()

    arrays = [noise(items, 3, 20, 20, seed=items) for items in (1, 2, 3)]
    with ThreadPoolExecutor(3) as pool:
        for x, y in zip(arrays, pool.map(call, arrays), strict=True):
            assert_array_equal(y, alone(-x))
    assert shared.counts.batches == 1


def test_gpu_may_be_synchronized_while_new_batch_sizes_run(
    engine: framejet.Engine, torch: Any
) -> None:
    x = torch.from_numpy(noise(4, 3, 20, 20)).cuda()
    with ThreadPoolExecutor(1) as pool:
        calls = pool.submit(lambda: [engine(x[:items]) for items in (1, 2, 3, 4)])
        while not calls.done():
            torch.cuda.synchronize()
    *parts, whole = calls.result()
    assert all(torch.equal(part, whole[: len(part)]) for part in parts)


def test_gpu_output_may_be_sized_by_the_data(gpu: str, tmp_path: Path, torch: Any) -> None:
    engine = framejet.Engine(tiny_models.nonzero(tmp_path), device=gpu, tune="off")
    for row in ([0.0, 1, 0, 2, 3, 0], [0.0] * 6):
        x = torch.tensor([row], device="cuda")
        assert torch.equal(engine(x), x.nonzero().T)


def test_gpu_input_in_the_wrong_place_is_refused(gpu: str, tmp_path: Path, torch: Any) -> None:
    model = tiny_models.sum_and_product(tmp_path)
    x = torch.zeros(1, 2, 3, device="cuda")
    with pytest.raises(framejet.ModelError, match="'a' is on cuda:0; it must be in host memory"):
        framejet.Engine(model, device="reference")(x, x)
    engine = framejet.Engine(model, device=gpu, tune="off")
    with pytest.raises(framejet.ModelError, match="'in/b' is in host memory; it must be on cuda:0"):
        engine(x, x.cpu())
    with pytest.raises(framejet.ModelError, match=r"is bfloat16.* takes 'a' \(float32 1x2x3\)"):
        engine(x.bfloat16(), x)


def test_gpu_call_is_refused_within_a_capture(engine: framejet.Engine, torch: Any) -> None:
    x = torch.from_numpy(X).cuda()
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(framejet.DeviceError):
        engine(x + 1)
    assert_array_equal(engine(x).cpu().numpy(), engine(X))


def test_gpu_engine_leaves_a_threads_context_as_it_was(gpu: str, model: Path) -> None:
    def context_after_a_call() -> int | None:
        framejet.Engine(model, device=gpu, tune="off")(X)
        context = ctypes.c_void_p(1)
        assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(context_after_a_call).result() is None
