"""Frames that lack their reference frames are left out and counted, and good ones never are.

ffmpeg is the oracle: a frame is right if it decodes to the same pixels as in the whole stream.
"""

import json
import random
import subprocess
from collections import defaultdict

import pytest
from needs import program
from running import ffmpeg, framejet

FRAMES = 60
RATE = 25
SOURCE = f"testsrc2=size=160x160:rate={RATE},noise=alls=12:allf=t"


def x264(parameters):
    return ["libx264", "-x264-params", f"scenecut=0:b-adapt=0:threads=1:{parameters}"]


def x265(parameters):
    fixed = "log-level=none:scenecut=0:b-adapt=0:pools=none:frame-threads=1:repeat-headers=1"
    return ["libx265", "-preset", "superfast", "-x265-params", f"{fixed}:{parameters}"]


ENCODERS = {
    "h264": x264("keyint=12:bframes=0"),
    "h264_b": x264("keyint=12:bframes=3:ref=4"),
    "h264_open": x264("keyint=12:bframes=3:open-gop=1"),
    "h264_interlaced": x264("keyint=12:bframes=2:interlaced=1:slices=3:cqm=jvt"),
    "h264_refresh": x264("keyint=12:bframes=0:intra-refresh=1:ref=1"),
    # With these GOP lengths, a 4-bit frame_num shows no gap at a lost keyframe, or repeats once.
    "h264_17": x264("keyint=17:bframes=0"),
    "h264_18": x264("keyint=18:bframes=0"),
    "hevc": x265("keyint=12:bframes=0:open-gop=0"),
    "hevc_short": x265("keyint=3:bframes=0:open-gop=0:ref=4"),
    "hevc_b": x265("keyint=12:bframes=3:open-gop=0:ref=3:temporal-layers=1"),
    "hevc_open": x265("keyint=12:bframes=3:open-gop=1:scaling-list=default"),
    "mpeg2": ["mpeg2video", "-g", 12, "-bf", 2, "-sc_threshold", 10**9],
    "mpeg4": ["mpeg4", "-g", 12, "-sc_threshold", 10**9],
    "vp9": ["libvpx-vp9", "-g", 12, "-keyint_min", 12, "-deadline", "realtime", "-cpu-used", 8],
}
NAL_CODECS = [name for name in ENCODERS if name.startswith("h")]


def listing(path, *options):
    """The rows of ffmpeg's framecrc, which has one for each frame or packet."""
    command = [program("ffmpeg"), "-v", "quiet", "-copyts", "-i", path, *options]
    done = subprocess.run([*command, "-f", "framecrc", "-"], capture_output=True, check=True)
    return [line.split(",") for line in done.stdout.decode().splitlines() if line[0] != "#"]


def checksums(path):
    return [row[5] for row in listing(path, "-vsync", "passthrough")]


class Video:
    def __init__(self, folder, name):
        self.name = name
        self.path = folder / (name + (".mkv" if name == "vp9" else ".ts"))
        ffmpeg("-f", "lavfi", "-i", SOURCE, "-frames:v", FRAMES, "-c:v", *ENCODERS[name], self.path)
        packets = listing(self.path, "-c", "copy")
        stamps = sorted(int(row[2]) for row in packets)
        # Both lists are in decoding order. framecrc prints no flags for a keyframe's packet.
        self.numbers = [stamps.index(int(row[2])) for row in packets]
        self.keys = [i for i, row in enumerate(packets) if "F=0x0" not in "".join(row)]

    def without(self, packets, path):
        dropped = "+".join(f"eq(n\\,{packet})" for packet in packets)
        ffmpeg("-i", self.path, "-c", "copy", "-bsf:v", f"noise=drop={dropped}", path)
        return path

    def right_frames(self, damaged):
        decoded = set(checksums(damaged))
        return {number for number, crc in enumerate(checksums(self.path)) if crc in decoded}

    def frames_from(self, key):
        return set(range(self.numbers[key], FRAMES))


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("videos"), {}
    return lambda name: made.get(name) or made.setdefault(name, Video(folder, name))


@pytest.fixture
def read(model, tmp_path):
    """Gives each file's frame numbers, with its count of damaged frames."""

    def run(paths, *options, by_time=False):
        stats = tmp_path / "stats.json"
        outcome = framejet("run", *paths, "--model", model, "--stats", stats, *options)
        numbers = defaultdict(list)
        for frame in outcome.frames:
            number = round(frame["time"] * RATE)
            assert by_time or frame["frame"] == number, frame
            numbers[frame["source"]].append(number)
        sources = json.loads(stats.read_text())["sources"]
        run.log = outcome.log
        return [(numbers[one["name"]], one.get("damaged_frames")) for one in sources]

    return run


CPU = ["--device", "cpu"]


def check_lost_keyframe(video, folder, read, options):
    lost, following = video.keys[2:4]
    paths = [video.without([lost], folder / f"lost{video.path.suffix}")]
    if (
        video.name in NAL_CODECS and video.name != "h264_17"
    ):  # Its loss shows only in the timestamps.
        paths.append(video.without([lost], folder / "lost.mp4"))
        paths.append(video.without([lost], folder / f"lost.{video.name[:4]}"))
    if video.name == "h264_b":
        avi = folder / "whole.avi"
        ffmpeg("-f", "lavfi", "-i", SOURCE, "-frames:v", FRAMES, "-c:v", *ENCODERS["h264_b"], avi)
        paths.append(folder / "lost.avi")
        ffmpeg("-i", avi, "-c", "copy", "-bsf:v", f"noise=drop=eq(n\\,{lost})", paths[-1])
    before = set(video.numbers[:lost])
    right = video.right_frames(paths[0])
    for frames, damaged in read(paths, *options):
        assert frames == sorted(before | video.frames_from(following))
        assert set(frames) <= right
        assert damaged == FRAMES - 1 - len(frames) > 0
    assert "left out" in read.log


@pytest.mark.parametrize("name", [name for name in ENCODERS if name != "h264_refresh"])
def test_frames_after_a_lost_keyframe_are_left_out(name, videos, read, tmp_path):
    check_lost_keyframe(videos(name), tmp_path, read, CPU)


@pytest.mark.parametrize("name", ["h264", "h264_open", "hevc", "hevc_open"])
def test_a_split_file_loses_the_same_frames(name, videos, read, tmp_path):
    check_lost_keyframe(videos(name), tmp_path, read, [*CPU, "--set", "decoders=3"])


@pytest.mark.parametrize("decoders", [1, 3])
@pytest.mark.parametrize("name", ["h264", "h264_b", "h264_open", "hevc", "hevc_b", "hevc_open"])
def test_the_gpu_decoder_loses_the_same_frames(name, decoders, gpu, videos, read, tmp_path):
    options = ["--device", gpu, "--decode", "hardware", "--set", f"decoders={decoders}"]
    check_lost_keyframe(videos(name), tmp_path, read, options)


@pytest.mark.parametrize(
    "name", ["h264_b", "h264_open", "h264_refresh", "hevc_b", "hevc_open", "mpeg2"]
)
def test_no_random_loss_lets_a_wrong_frame_through(name, videos, read, tmp_path):
    video, seeded = videos(name), random.Random(name)
    losses = [seeded.sample(range(1, 35), seeded.randint(1, 3)) for _ in range(3)]
    paths = [video.without(lost, tmp_path / f"{i}.ts") for i, lost in enumerate(losses)]
    # A lost non-reference frame looks like a variable frame rate, and leaves no gap in the numbers.
    outcome = read(paths, *CPU, by_time=True)
    for lost, path, (frames, damaged) in zip(losses, paths, outcome, strict=True):
        assert set(frames) <= video.right_frames(path), lost
        assert set(frames) >= set(video.numbers[: min(lost)]) | set(range(48, FRAMES)), lost
        assert len(frames) + damaged == FRAMES - len(lost), lost


@pytest.mark.parametrize("name", ["h264", "hevc", "mpeg4", "vp9"])
def test_a_video_may_start_between_keyframes_and_end_without_one(name, videos, read, tmp_path):
    video = videos(name)
    path = tmp_path / f"cut{video.path.suffix}"
    dropped = "noise=drop=lt(n\\,5)+eq(n\\,48)"
    ffmpeg("-i", video.path, "-c", "copy", "-bsf:v", f"dump_extra,{dropped}", path)
    assert read([path], *CPU) == [(list(range(7, 43)), 7 + 11)]
    assert "starts between keyframes" in read.log


def test_good_streams_lose_nothing_whole_joined_looped_or_in_part(videos, read, tmp_path):
    paths = [videos(name).path for name in ENCODERS]
    assert read(paths, *CPU) == [(list(range(FRAMES)), 0)] * len(paths)
    looped = read(paths, *CPU, "--loop", "--set", f"sources.*.to={2 * FRAMES / RATE}")
    assert looped == [(list(range(2 * FRAMES)), 0)] * len(paths)

    joined, sought = [], []
    for name in NAL_CODECS:
        joined.append(tmp_path / f"{name}.ts")
        joined[-1].write_bytes(2 * videos(name).path.read_bytes())
        sought.append(tmp_path / f"{name}.mp4")
        ffmpeg("-i", videos(name).path, "-c", "copy", sought[-1])
    assert read(joined, *CPU) == [(list(range(2 * FRAMES)), 0)] * len(joined)
    assert "damage" not in read.log
    assert read(sought, *CPU, "--set", "sources.*.from=2") == [(list(range(50, FRAMES)), 0)] * len(
        sought
    )
    assert "damage" not in read.log


def test_bare_streams_lose_nothing(videos, read, tmp_path):
    paths = [tmp_path / name for name in ("mpeg2.m2v", "h264_open.h264", "hevc_open.hevc")]
    for path in paths:
        ffmpeg("-i", videos(path.stem).path, "-c", "copy", path)
    assert read(paths, *CPU) == [(list(range(FRAMES)), 0)] * len(paths)


def test_a_refresh_that_is_not_marked_is_assumed_in_the_end(read, tmp_path):
    whole, path = tmp_path / "whole.mp4", tmp_path / "lost.mp4"
    encoder = x265("keyint=12:bframes=0:intra-refresh=1")
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=64x64", "-frames:v", 920, "-c:v", *encoder, whole)
    ffmpeg("-i", whole, "-c", "copy", "-bsf:v", "noise=drop=eq(n\\,5)", path)
    assert read([path], *CPU) == [([*range(5), *range(906, 920)], 900)]
    assert "no keyframe came for 900 frames" in read.log


def test_a_seek_goes_back_far_enough_for_a_slow_refresh(read, tmp_path):
    path = tmp_path / "refresh.mp4"
    encoder = x264("keyint=50:bframes=0:intra-refresh=1")
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=960x32", "-frames:v", 160, "-c:v", *encoder, path)
    assert read([path], *CPU, "--set", "sources.*.from=5.2") == [(list(range(130, 160)), 0)]


def test_a_cut_at_an_open_gop_is_no_damage(videos, read, tmp_path):
    for name in ("h264_open", "hevc_open"):
        video = videos(name)
        path = video.without(range(video.keys[1]), tmp_path / f"{name}.ts")
        assert read([path], *CPU) == [(list(range(FRAMES - 12)), 0)]


def test_a_video_without_any_keyframe_is_an_error(videos, model, tmp_path):
    path = tmp_path / "keyless.mp4"
    video = videos("hevc")
    ffmpeg("-i", video.path, "-c", "copy", tmp_path / "whole.mp4")
    ffmpeg("-i", tmp_path / "whole.mp4", "-c", "copy", "-bsf:v", "noise=drop=key", path)
    outcome = framejet("run", path, "--model", model, *CPU, "--loop", status=1)
    assert "it has no keyframe" in outcome.log
    assert not outcome.frames
