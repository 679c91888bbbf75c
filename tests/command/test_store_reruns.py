"""What a store holds once a file is analysed again, and how it tells files apart."""

import json
import shutil
from pathlib import Path

import pytest
from running import ffmpeg, framejet
from scripted import Studio, Thing
from test_store import GATE, _in_own_folder, column, pictures, pipeline, studio  # noqa: F401

START = "2026-05-01T08:00Z"
RAW = "-c:v", "rawvideo", "-pix_fmt", "bgr24"


def stored():
    rows = column("SELECT source || ' ' || label FROM events ORDER BY 1")
    return [row.removeprefix(f"{Path.cwd()}/") for row in rows]


def report(path="events.db"):
    return framejet("report", path, "--every=1s").out


def test_a_file_that_is_run_again_counts_once():
    def labels_after(*flags, **keys):
        framejet("run", pipeline(**keys), *flags)
        assert pictures() == sorted(column("SELECT thumbnail FROM events"))
        return column("SELECT rule || ' ' || label FROM events ORDER BY 1")

    both = ["gate bus", "gate car"]
    assert labels_after(to=1) == ["gate car"]
    assert labels_after() == both
    assert labels_after(uri=str(Path("scene.mov").resolve()), **{"from": 1}) == both
    assert labels_after() == both
    ids = column("SELECT id FROM events")
    assert labels_after("--resume") == both
    assert column("SELECT id FROM events") == ids
    assert labels_after(rules=[GATE | {"name": "new", "classes": ["bus"]}]) == [*both, "new bus"]
    Studio(Path.cwd()).film(lambda time: [Thing((90 * time, 9, 90 * time + 30, 40), "truck")], 1)
    assert labels_after() == [*both, "gate truck", "new bus"]


def test_running_part_of_a_file_again_keeps_the_rest():
    def after(*flags, end_events=True, **keys):
        keys |= {"start_time": "2026-05-01T08:00Z", "stage": {"end_events": end_events}}
        framejet("run", pipeline(**keys), *flags)
        events = column("SELECT type || ' ' || label FROM events ORDER BY 1")
        return events, framejet("report", "events.db", "--every=1s", "--rule=gate").out

    whole = after()
    assert whole[0] == ["crossed bus", "crossed car", "ended bus", "ended car"]
    assert after("--max-frames=5") == whole
    assert after(to=0.2) == whole
    assert after(end_events=False) == whole
    after(fps=1)
    assert column("SELECT count(*) FROM events WHERE time > 1.1") == [0]
    assert after() == whole


def test_a_dated_file_that_is_played_in_real_time_counts_once():
    for realtime in (True, False):
        framejet("run", pipeline(start_time="2026-05-01T08:00Z", to=1, realtime=realtime))
    assert column("SELECT label FROM events") == ["car"]


def test_copies_of_a_file_in_one_run_keep_their_own_events():
    """There are so many that some are finished before others are opened."""
    for folder in range(12):
        Path(str(folder)).mkdir()
        shutil.copy("scene.mov", str(folder))
    framejet("run", pipeline(uri="*/scene.mov", to=0.7))
    assert column("SELECT count(*) FROM events GROUP BY source") == [1] * 12


def test_a_file_that_was_moved_or_copied_counts_once():
    framejet("run", pipeline(start_time=START))
    first = report()
    Path("old").mkdir()
    Path("scene.mov").rename("old/moved.mov")
    framejet("run", pipeline(uri="old/moved.mov", start_time=START))
    assert report() == first.replace("scene.mov", "old/moved.mov")

    shutil.copy("old/moved.mov", "copy.mov")
    framejet("run", pipeline(uri="copy.mov", start_time=START), "--max-frames=31")
    assert stored() == ["copy.mov car", "old/moved.mov bus"]
    starts = column("SELECT since % 10000 FROM coverage WHERE rule = 'gate' ORDER BY source")
    assert starts == [0, 1000]

    framejet("run", pipeline(uri="copy.mov", name="other camera"))
    assert len(stored()) == 4


@pytest.mark.parametrize("size", ["128x128", "512x512"])
def test_files_that_only_share_their_name_length_and_beginning_keep_their_events(size):
    """Of the larger files, only samples are compared."""
    for folder, last_frame in ("a", 59), ("b", 29):
        Path(folder).mkdir()
        still = f"trim=end_frame={last_frame + 1},tpad=stop=-1:stop_mode=clone"
        scaling = "-s", size, "-sws_flags", "neighbor"
        ffmpeg("-i", "scene.mov", "-vf", still, "-frames:v", 60, *scaling, *RAW, f"{folder}/x.avi")
        framejet("run", pipeline(uri=f"{folder}/x.avi"))
    a, b = (Path(folder, "x.avi").read_bytes() for folder in "ab")
    assert (len(a), a[: 1 << 20]) == (len(b), b[: 1 << 20])
    assert stored() == ["a/x.avi bus", "a/x.avi car", "b/x.avi car"]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("x.h264", ("-c:v", "libx264rgb", "-qp", 0, "-g", 1)), ("x.nut", RAW), ("x.avi", RAW)],
)
def test_a_file_that_has_grown_counts_once(name, codec):
    ffmpeg("-i", "scene.mov", *codec, name)
    whole = Path(name).read_bytes()
    begun = bytearray(whole[: len(whole) * 6 // 10])
    if name.endswith(".avi"):
        begun[4:8] = b"\xff" * 4  # A recorder writes the length last.
    Path("begun").write_bytes(begun)
    framejet("run", pipeline(uri="begun"), status=None)
    assert stored() == ["begun car"]
    for path in ("events.db", "alone.db"):
        framejet("run", pipeline(path, uri=name))
    assert stored() == [f"{name} bus", f"{name} car"]
    assert report() == report("alone.db")
    assert column("SELECT count(*) FROM coverage") == [2]

    framejet("run", pipeline(uri="begun"), status=None)
    assert stored() == ["begun car", f"{name} bus", f"{name} car"]


def test_a_looped_file_is_one_long_recording():
    framejet("run", pipeline("once.db"))
    for _ in range(2):
        framejet("run", pipeline(loop=True), "--max-frames=120")
        assert stored() == ["scene.mov bus"] * 2 + ["scene.mov car"] * 2
    framejet("run", pipeline())
    assert report() == report("once.db")


def test_a_looped_file_in_real_time_counts_once_if_it_has_a_date():
    for _ in range(2):
        framejet("run", pipeline(loop=True, realtime=True, to=0.8, start_time=START))
    assert column("SELECT count FROM events") == [1]
    for _ in range(2):
        framejet("run", pipeline("camera.db", loop=True, realtime=True, to=0.8))
    assert column("SELECT count FROM events ORDER BY key", "camera.db") == [1, 2]


def test_resuming_keeps_the_events_of_a_finished_copy():
    for name in ("copy1.mov", "copy2.mov"):
        shutil.copy("scene.mov", name)
    framejet("run", pipeline(uri="copy*.mov", to=1), "--resume")
    Path("copy2.mov").touch()
    assert "1 of the files is" in framejet("run", pipeline(uri="copy*.mov", to=1), "--resume").log
    assert stored() == ["copy1.mov car", "copy2.mov car"]


def test_equal_images_of_a_folder_keep_their_own_events():
    Path("in").mkdir()
    for name in "abc":
        ffmpeg("-i", "scene.mov", "-frames:v", 1, f"in/{name}.png")
    rules = [{"name": "any", "when": {"count": ">0"}}]
    for folder in ("in", "out"):
        Path("in").rename(folder)
        keys = {"uri": folder, "stage": {"track": False}}
        events = framejet("run", pipeline("events.db", "-", rules=rules, **keys)).events
        assert events
        assert sorted(map(json.loads, column("SELECT record FROM events")), key=str) == events
