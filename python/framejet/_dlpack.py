"""Other libraries' arrays, and the streams that they go with.

DLPack orders a consumer after its producer, but not the producer's later work after the consumer.
So where a library tells its current stream, framejet reads in the order of that very stream, and
the array may be refilled or freed at once. Neither library is imported unless the caller has.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy

from framejet import _native
from framejet.errors import DeviceError

CUDA = 2
CUDA_MANAGED = 13
NO_STREAM = -1
LEGACY_STREAM = 1


def library_of(array: object) -> Any:
    """The module `torch` or `cupy` if the array is one of theirs, and else None."""
    for name, kind in (("torch", "Tensor"), ("cupy", "ndarray")):
        library = sys.modules.get(name)
        if isinstance(array, getattr(library, kind, ())):
            return library
    return None


def view_of(array: Any) -> _native.TensorView:
    """Makes a read-only view of any array, without a copy.

    Raises TypeError for a kind of element or device that framejet does not know.
    """
    if isinstance(array, numpy.ndarray) or not hasattr(array, "__dlpack__"):
        return _view_of_numpy(numpy.asarray(array))
    library = library_of(array)
    if library and library.__name__ == "torch":
        array = array.detach()
    if array.__dlpack_device__()[0] not in (CUDA, CUDA_MANAGED):
        return _native.TensorView(_capsule_of(array))
    if not library:
        return _native.TensorView(_capsule_of(array, stream=LEGACY_STREAM), LEGACY_STREAM)
    with _current_stream(library, array) as stream:
        capsule = _capsule_of(array, stream=NO_STREAM)
    return _native.TensorView(capsule, stream, is_freed_in_order=True)


def empty_beside(array: Any, shape: Sequence[int], dtype: str) -> tuple[Any, int]:
    """A new array of the same library and GPU as one of PyTorch's or CuPy's, and its address."""
    library = library_of(array)
    if library.__name__ == "torch":
        made = library.empty(shape, dtype=getattr(library, dtype), device=array.device)
        return made, made.data_ptr()
    with array.device:
        made = library.empty(tuple(shape), dtype)
    return made, made.data.ptr


def owner_of_stream(stream: int) -> object:
    """The object that keeps a stream alive. CuPy destroys its streams; PyTorch never does."""
    cupy = sys.modules.get("cupy")
    current = cupy.cuda.get_current_stream() if cupy else None
    return current if current is not None and current.ptr == stream else None


@contextmanager
def _current_stream(library: Any, array: Any) -> Iterator[int]:
    """Yields the current stream, with the array's GPU made current, as PyTorch's export needs."""
    is_torch = library.__name__ == "torch"
    with library.cuda.device(array.device) if is_torch else array.device:
        if is_torch:
            stream = library.cuda.current_stream().cuda_stream
            is_captured = library.cuda.is_current_stream_capturing()
        else:
            current = library.cuda.get_current_stream()
            stream, is_captured = current.ptr, current.is_capturing()
        if is_captured:
            raise DeviceError("a CUDA graph is being captured; call framejet outside the capture")
        yield stream


def _capsule_of(array: Any, **stream: int) -> object:
    try:
        return array.__dlpack__(max_version=(1, 0), **stream)
    except TypeError:  # A producer from before DLPack 1.
        return array.__dlpack__(**stream)


def _view_of_numpy(array: "numpy.typing.NDArray[Any]") -> _native.TensorView:
    if array.dtype.kind not in "biufc":
        raise TypeError(f"the array is {array.dtype}; it must hold numbers")
    if array.flags.aligned:
        try:
            return _native.TensorView(_capsule_of(array))
        except BufferError:  # Swapped bytes, odd strides, or read-only before NumPy 2.1.
            pass
    return _native.TensorView(_capsule_of(array.astype(array.dtype.newbyteorder("="))))
