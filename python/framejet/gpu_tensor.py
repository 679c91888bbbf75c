"""An engine's output on a GPU, for libraries other than PyTorch and CuPy."""

from framejet import _dlpack, _native


class GpuTensor:
    """A dense array that any library takes by DLPack, without a copy: `from_dlpack(tensor)`.

    Each consumer's stream waits until the values are ready. The memory is reused only after those
    streams have finished with it, so they must outlive the tensor.
    """

    def __init__(self, tensor: _native.GpuTensor) -> None:
        self._tensor = tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape)

    @property
    def dtype(self) -> str:
        """The element type's name in NumPy."""
        return self._tensor.dtype

    @property
    def device(self) -> str:
        return f"cuda:{self._tensor.gpu}"

    def __repr__(self) -> str:
        return f"GpuTensor(shape={self.shape}, dtype={self.dtype}, device={self.device})"

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_dlpack.CUDA, self._tensor.gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError(
                f"a GpuTensor is shared where it lies, on {self.device}; copy it then"
            )
        if stream is None:
            stream = _dlpack.LEGACY_STREAM
        if stream < _dlpack.NO_STREAM:
            raise ValueError(f"the stream is {stream}; it must be -1, 1, 2 or a stream's handle")
        if stream != _dlpack.NO_STREAM:
            self._tensor.use_on(stream, _dlpack.owner_of_stream(stream))
        return self._tensor.to_capsule(max_version is not None and max_version[0] >= 1)
