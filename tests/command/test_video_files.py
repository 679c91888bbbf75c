"""Videos with several streams, without a rate or a shape, or under another name."""

import pytest
from running import ffmpeg, framejet


@pytest.fixture
def run(model):
    def run_with(path, keys=(), **others):
        settings = [word for key in keys for word in ("--set", f"sources.*.{key}")]
        words = ["run", path, "--model", model, "--device", "cpu", *settings]
        return framejet(*words, **others)

    return run_with


def pattern(size, frames=10):
    return ["-f", "lavfi", "-i", f"testsrc2=size={size}:rate=10:duration={frames / 10}"]


@pytest.mark.parametrize("name", ["two.ts", "two.mkv", "two.mp4"])
def test_the_largest_stream_is_read_unless_one_is_chosen(name, run, tmp_path):
    path = tmp_path / name
    inputs = ["-f", "lavfi", "-i", "sine=duration=1", *pattern("64x48"), *pattern("160x120")]
    ffmpeg(*inputs, "-map", 0, "-map", 1, "-map", 2, "-c:v", "libx264", path)
    largest = run(path)
    assert [frame["width"] for frame in largest.frames] == [160] * 10
    assert largest.log.count("reading video stream 1") == 1
    chosen = run(path, keys=["stream=0"])
    assert [frame["width"] for frame in chosen.frames] == [64] * 10
    assert "reading video stream" not in chosen.log
    error = run(path, keys=["stream=2"], status=1).log
    assert "no video stream 2, only 0 (h264, 64x48), 1 (h264, 160x120)" in error


def test_a_larger_poster_is_not_taken_for_the_video(run, tmp_path):
    path = tmp_path / "poster.mp4"
    ffmpeg(*pattern("160x120", 1), *pattern("64x48"), "-map", 0, "-map", 1, path)
    assert [frame["width"] for frame in run(path).frames] == [64] * 10


UNTIMED = {
    "bare.hevc": ["-c:v", "libx265", "-x265-params", "log-level=none:vui-timing-info=0"],
    "bare.mjpeg": [],
}


@pytest.mark.parametrize("name", UNTIMED)
def test_an_assumed_rate_is_said_and_can_be_corrected(name, run, tmp_path):
    path = tmp_path / name
    ffmpeg(*pattern("64x64"), *UNTIMED[name], path)
    assumed = run(path)
    assert assumed.log.count("25 frames a second are assumed") == 1
    assert assumed.frames[-1]["time"] == pytest.approx(9 / 25)
    corrected = run(path, keys=["frame_rate=12.5"])
    assert "assumed" not in corrected.log
    assert corrected.frames[-1]["time"] == pytest.approx(9 / 12.5)


@pytest.mark.parametrize("name", ["a.h264", "a.mp4"])
def test_a_given_rate_replaces_a_stated_one_for_from_and_to_as_well(name, run, tmp_path):
    path = tmp_path / name
    ffmpeg(*pattern("64x64", 30), "-g", 5, path)
    assert "assumed" not in run(path).log
    part = run(path, keys=["frame_rate=2", "from=4", "to=5.5"]).frames
    assert [(frame["frame"], frame["time"]) for frame in part] == [(8, 4), (9, 4.5), (10, 5)]


def test_a_squeezed_picture_is_said_and_aspect_does_as_a_tag_would(run, tmp_path):
    untagged, tagged = tmp_path / "untagged.mp4", tmp_path / "tagged.mp4"
    ffmpeg(*pattern("96x108", 2), "-vf", "setsar=0", untagged)
    ffmpeg(*pattern("96x108", 2), "-vf", "setsar=2", tagged)
    assumed, right = run(untagged), run(tagged)
    corrected = run(untagged, keys=["aspect=16:9"])
    assert assumed.log.count("96x108 pixels are taken to be square") == 1
    assert "square" not in right.log + corrected.log
    boxes = [outcome.frames[0]["objects"][0]["box"] for outcome in (assumed, right, corrected)]
    assert boxes[2] == pytest.approx(boxes[1], abs=0.5)
    assert boxes[0] != pytest.approx(boxes[1], abs=2)


@pytest.mark.parametrize("encoder", ["libx264", "mpeg2video"])
def test_a_program_stream_is_read_under_any_name_and_from_a_pipe(encoder, run, tmp_path):
    path = tmp_path / "recorder.bin"
    ffmpeg(*pattern("160x120", 30), "-c:v", encoder, "-bf", 0, "-g", 10, "-f", "vob", path)
    assert len(run(path).frames) == 30
    assert len(run("/dev/stdin", input=path.read_bytes()).frames) == 30
    assert len(run(path.rename(path.with_suffix(".ps"))).frames) == 30
