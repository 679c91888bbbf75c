"""A user's own functions, which read the outputs of stages of the format `raw`."""

import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from framejet import _native
from framejet.errors import ConfigError

# Each gets one picture's outputs, in the model's order.
# It gives boxes, scores, classes and perhaps keypoints, in pixels of the model's input.
ObjectDecoder: TypeAlias = Callable[[list[NDArray[Any]]], tuple[ArrayLike, ...]]
# It gives some of the keys that an attribute has in a record.
AttributeDecoder: TypeAlias = Callable[[list[NDArray[Any]]], Mapping[str, Any]]

_ATTRIBUTE_KEYS = ("class", "label", "text", "score", "keypoints", "embedding", "values")


def _floats(name: str, value: ArrayLike, *shape: int | None) -> NDArray[np.float32]:
    """None stands for any extent. An empty list fits wherever nothing may."""
    array = np.asarray(value, dtype=np.float32, order="C")
    if array.shape == (0,) and not shape[0]:
        return array.reshape([extent or 0 for extent in shape])
    fits = (wanted in (None, extent) for wanted, extent in zip(shape, array.shape, strict=True))
    if array.ndim != len(shape) or not all(fits):
        wanted = " x ".join("N" if extent is None else str(extent) for extent in shape)
        raise ValueError(f"a decoder's {name} must have the shape {wanted}, not {array.shape}")
    return array


def _answer_objects(desk: _native.DecoderDesk, found: object) -> None:
    if not isinstance(found, tuple) or len(found) not in (3, 4):
        kind = f"{len(found)} values" if isinstance(found, tuple) else type(found).__name__
        raise TypeError(
            f"a decoder must return (boxes, scores, classes), and perhaps keypoints, not {kind}"
        )
    boxes = _floats("boxes", found[0], None, 4)
    count = len(boxes)
    scores, classes = _floats("scores", found[1], count), _floats("classes", found[2], count)
    keypoints = found[3] if len(found) == 4 else np.empty((count, 0, 3))
    keypoints = _floats("keypoints", keypoints, count, None, 3)
    desk.answer_objects(boxes, scores, classes.astype(np.int32), keypoints)


def _answer_attribute(desk: _native.DecoderDesk, found: object) -> None:
    if not isinstance(found, Mapping) or not found.keys() <= set(_ATTRIBUTE_KEYS):
        kind = list(found) if isinstance(found, Mapping) else type(found).__name__
        raise TypeError(
            "an attribute decoder must return a dictionary with some of the keys "
            f"{', '.join(_ATTRIBUTE_KEYS)}; not {kind}"
        )
    given = {key: value for key, value in found.items() if value is not None}
    desk.answer_attribute(
        int(given["class"]) if "class" in given else None,
        str(given.get("label", "")),
        str(given["text"]) if "text" in given else None,
        float(given["score"]) if "score" in given else None,
        _floats("keypoints", given.get("keypoints", []), None, 3),
        _floats("embedding", np.ravel(given.get("embedding", [])), None),
        _floats("values", np.ravel(given.get("values", [])), None),
    )


def _by_stage(keyword: str, decoders: Any, names: list[str]) -> dict[int, Callable[..., object]]:
    if decoders is None or not names:
        return {}
    if not isinstance(decoders, Mapping):
        if len(names) > 1:
            raise ConfigError(
                f"the pipeline has several stages, so say which one `{keyword}` is for, "
                f"as in {keyword}={{'{names[-1]}': ...}}"
            )
        decoders = {names[0]: decoders}
    for name, decoder in decoders.items():
        if name not in names:
            raise ConfigError(f"`{keyword}` names the stage '{name}'; there are {', '.join(names)}")
        if not callable(decoder):
            raise TypeError(f"`{keyword}` takes functions, not {type(decoder).__name__}")
    return {names.index(name): decoder for name, decoder in decoders.items()}


class Decoders:
    """Calls a run's decoders, one at a time, on a thread that is there only if it has any."""

    def __init__(self, config: _native.Config, options: Mapping[str, Any]) -> None:
        names = [stage.name for stage in config.stages]
        self._objects = _by_stage("decoder", options.get("decoder"), names)
        self._attributes = _by_stage("attribute_decoder", options.get("attribute_decoder"), names)
        for stage in self._objects.keys() & self._attributes.keys():
            raise ConfigError(f"the stage '{names[stage]}' is given two decoders")
        self._desk = _native.DecoderDesk()
        for stage in self._objects:
            self._desk.serve_objects(config, stage)
        for stage in self._attributes:
            self._desk.serve_attribute(config, stage)
        # What one of them raised. It has ended the run.
        self.failure: BaseException | None = None
        self._thread = threading.Thread(target=self._serve, name="framejet-decoder", daemon=True)
        if self._objects or self._attributes:
            self._thread.start()

    @property
    def can_answer(self) -> bool:
        """False on their own thread, and once the interpreter runs no other threads."""
        return threading.current_thread() is not self._thread and not sys.is_finalizing()

    def close(self) -> None:
        """A run that still needs them fails."""
        self._desk.close()

    def join(self) -> None:
        if self._thread.is_alive() and self.can_answer:
            self._thread.join()

    def _serve(self) -> None:
        try:
            while question := self._desk.take():
                stage, outputs = question
                if stage in self._objects:
                    _answer_objects(self._desk, self._objects[stage](outputs))
                else:
                    _answer_attribute(self._desk, self._attributes[stage](outputs))
        except BaseException as error:
            self.failure = error
            if isinstance(error, StopIteration):  # As itself, it would pass for the loop's end.
                self.failure = RuntimeError("a decoder raised StopIteration")
                self.failure.__cause__ = error
            self._desk.close()
