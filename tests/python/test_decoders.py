from pathlib import Path
from typing import Any

import numpy as np
import pytest
from made_up import CLIP_FRAMES, box_in, grey_of
from numpy.typing import ArrayLike, NDArray

import framejet

Outputs = list[NDArray[Any]]


def find_cat(outputs: Outputs) -> tuple[ArrayLike, ...]:
    x, y, width, height, score, _ = outputs[0][0, :, 0]
    box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    return [box], [score], [0], [[[x, y, 0.5]]]


def test_a_decoders_objects_are_taken_to_the_frame(clip: Path, model: Path) -> None:
    *_, last = framejet.run(clip, model=model, decoder=find_cat, track=True)
    np.testing.assert_allclose(last.boxes, [box_in(CLIP_FRAMES - 1)], atol=1)
    np.testing.assert_allclose(last.keypoints, [[[64 * grey_of(last.frame), 32, 0.5]]], atol=0.6)
    assert (last.labels, last.tracks.tolist()) == (["cat"], [1])


def test_a_decoder_may_find_nothing_and_keep_its_arrays(clip: Path, model: Path) -> None:
    kept: Outputs = []

    def keep(outputs: Outputs) -> tuple[ArrayLike, ...]:
        kept.extend(outputs)
        return [], [], []

    assert not any(frame.objects for frame in framejet.run(clip, model=model, decoder=keep))
    expected = [32 * grey_of(frame) for frame in range(CLIP_FRAMES)]
    np.testing.assert_allclose(sorted(output[0, 0, 0] for output in kept), expected, atol=0.3)


def test_a_child_stages_decoder_gives_an_attribute(clip: Path, model: Path) -> None:
    def describe(outputs: Outputs) -> dict[str, Any]:
        return {"class": np.int64(3), "text": "é", "score": 0.5, "values": outputs[0][0, 1:3, 0]}

    stages = [{"name": "cats", "model": model}, {"name": "coat", "input": "cats", "model": model}]
    pipeline = {"sources": [clip], "stages": stages}
    frame = next(framejet.Pipeline(pipeline, attribute_decoder={"coat": describe}))
    coat = frame.objects[0]["attributes"]["coat"]
    assert coat == {"class": 3, "text": "é", "score": 0.5, "values": [16, 8]}
    with pytest.raises(framejet.ConfigError, match="say which one"):
        framejet.Pipeline(pipeline, attribute_decoder=describe)
    with pytest.raises(framejet.ConfigError, match="'fur'; there are cats, coat"):
        framejet.Pipeline(pipeline, attribute_decoder={"fur": describe})


def test_a_decoders_exception_comes_out_as_itself(clip: Path, model: Path) -> None:
    mine = LookupError("mine")

    def fail(outputs: Outputs) -> tuple[ArrayLike, ...]:
        raise mine

    with pytest.raises(LookupError) as caught:
        list(framejet.run(clip, clip.with_name("*.y4m"), model=model, decoder=fail))
    assert caught.value is mine and caught.traceback[-1].name == "fail"
    with pytest.raises(RuntimeError, match="raised StopIteration"):
        list(framejet.run(clip, model=model, decoder=lambda outputs: next(iter([]))))


@pytest.mark.parametrize(
    ("keyword", "found", "error", "message"),
    [
        ("decoder", None, TypeError, r"\(boxes, scores, classes\).*not NoneType"),
        ("decoder", ([1, 2, 3, 4], [1], [0]), ValueError, r"boxes .* N x 4, not \(4,\)"),
        ("decoder", ([[1, 2, 3, 4]], [], [0]), ValueError, r"scores .* 1, not \(0,\)"),
        ("decoder", ([[1, 2, 3, 4]], [1], [-1]), framejet.ModelError, "class -1"),
        ("attribute_decoder", {"txt": ""}, TypeError, "text.*not .'txt'"),
    ],
)
def test_a_wrong_answer_is_refused(
    clip: Path, model: Path, keyword: str, found: Any, error: type[Exception], message: str
) -> None:
    options: Any = {keyword: lambda outputs: found}
    with pytest.raises(error, match=message):
        list(framejet.run(clip, model=model, **options))
