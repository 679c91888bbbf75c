"""What a second run, a signal and logrotate do to the results of the first."""

import itertools
import signal
import subprocess

import pytest
from live_runs import EVERYWHERE, frame_count, line_count, records_in, started, write_pipeline
from needs import program
from PIL import Image
from running import framejet, read_records


def contents(folder, pattern):
    return {path: path.read_bytes() for path in folder.rglob(pattern)}


def test_a_restart_keeps_all_that_a_live_run_wrote(tmp_path, model):
    outputs = ["all.jsonl", "{source}.jsonl", "tracks.txt", "v.mp4", "frames/{frame}.jpg"]
    rule = {"name": "in", "zone": EVERYWHERE, "snapshot": "alarms/{track}-{frame}.jpg"}
    pipeline = write_pipeline(
        tmp_path, model, outputs, loop=False, stage={"best_crop": True}, rules=[rule]
    )
    framejet("run", pipeline)
    texts = {name: (tmp_path / name).read_text() for name in ["all.jsonl", "gate.jsonl"]}
    tracks = (tmp_path / "tracks.txt").read_text()
    files = contents(tmp_path, "*.jpg") | contents(tmp_path, "*.mp4")
    (tmp_path / "all.jsonl").write_text(texts["all.jsonl"] + '{"kind":"fra')
    (tmp_path / "gate.jsonl").write_text(texts["gate.jsonl"] + "\0" * 5000)
    (tmp_path / "tracks.txt").write_text(tracks + "31,1,4")

    framejet("run", pipeline)
    for name, earlier in texts.items():
        text = (tmp_path / name).read_text()
        assert text.startswith(earlier) and read_records(text[len(earlier) :])[0]["frame"] == 0
    later_tracks = (tmp_path / "tracks.txt").read_text()
    assert later_tracks.startswith(tracks) and len(later_tracks) > len(tracks)
    assert all(line.count(",") == 9 for line in later_tracks.splitlines())
    assert {path: path.read_bytes() for path in files} == files
    frames = len(records_in(tmp_path / "all.jsonl", "frame"))
    assert len(contents(tmp_path / "frames", "*")) == frames
    assert sum(map(frame_count, tmp_path.glob("v*.mp4"))) == frames

    images = [one["image"] for one in records_in(tmp_path / "all.jsonl", "event") if "image" in one]
    assert len(set(images)) == len(images) >= 4
    for image in images:
        Image.open(tmp_path / image).load()


def test_a_run_of_files_replaces_its_outputs(tmp_path, model):
    outputs = ["r.jsonl", "v.mp4", "{frame}.jpg"]
    pipeline = write_pipeline(
        tmp_path, model, outputs, live=False, loop=False, stage={"best_crop": True}
    )
    framejet("run", pipeline)
    names = sorted(tmp_path.rglob("*"))
    framejet("run", pipeline)
    assert sorted(tmp_path.rglob("*")) == names
    assert len(records_in(tmp_path / "r.jsonl", "frame")) == frame_count(tmp_path / "v.mp4") == 30
    assert b"moof" not in (tmp_path / "v.mp4").read_bytes(), "a finished MP4 has a plain index"


def test_two_events_of_one_frame_get_a_picture_each(tmp_path, model):
    rules = [{"name": name, "zone": EVERYWHERE, "snapshot": "{frame}.jpg"} for name in "ab"]
    pipeline = write_pipeline(tmp_path, model, ["-"], live=False, loop=False, rules=rules)
    images = [event["image"] for event in framejet("run", pipeline).events if "image" in event]
    assert len(set(images)) == len(images) == len(list(tmp_path.glob("*.jpg"))) >= 2


def test_a_server_appends_though_it_starts_without_sources(tmp_path, model):
    pipeline = write_pipeline(tmp_path, model, ["r.jsonl"], sources=[], server={"folders": ["."]})
    results = tmp_path / "r.jsonl"
    results.write_text('{"kind":"earlier"}')
    with started(pipeline, "--listen", 0) as run:
        assert run.request("/sources", {"uri": str(tmp_path / "clip.y4m")})[0] == 201
        run.until(lambda: len(records_in(results, "frame")) == 30)
    assert len(records_in(results, "earlier")) == 1


@pytest.mark.parametrize("output", ["r.jsonl", "{source}.txt", "v.mkv"])
def test_a_second_run_on_one_output_is_refused(tmp_path, model, output):
    path = tmp_path / output.format(source="gate")
    with started(write_pipeline(tmp_path, model, [output, "own.jsonl"])) as run:
        run.until(lambda: path.exists() and line_count(tmp_path / "own.jsonl") > 30)
        before = path.read_bytes()
        (tmp_path / f"link{path.suffix}").symlink_to(path)
        for words in [[path], [tmp_path / f"link{path.suffix}", "--realtime"]]:
            second = framejet("run", tmp_path / "clip.y4m", "-m", model, "-o", *words, status=1)
            assert "another run is writing to it" in second.log
        assert path.read_bytes().startswith(before)


@pytest.mark.parametrize("way", ["copytruncate", "create", "nocreate", "create with SIGHUP"])
def test_logrotate_leaves_valid_lines(tmp_path, model, way):
    results, printed = tmp_path / "r.jsonl", tmp_path / "printed.jsonl"
    rotated = [results, printed] if way == "copytruncate" else [results]
    pipeline = write_pipeline(tmp_path, model, ["r.jsonl", "-"])
    with printed.open("w") as stdout, started(pipeline, stdout=stdout) as run:
        run.writes_more(printed)
        signalling = f"postrotate\nkill -HUP {run.process.pid}\nendscript\n" * ("SIGHUP" in way)
        settings = tmp_path / "logrotate.conf"
        names = " ".join(f'"{path}"' for path in rotated)
        settings.write_text(f"{names} {{\nrotate 1\n{way.split()[0]}\n{signalling}}}\n")
        settings.chmod(0o600)
        subprocess.run([program("logrotate"), "-f", "-s", tmp_path / "state", settings], check=True)
        run.writes_more(results)
        assert run.end() == 143
    for path in rotated:
        old, new = (records_in(one, "frame") for one in [path.with_suffix(".jsonl.1"), path])
        assert all(a["frame"] < b["frame"] for a, b in itertools.pairwise(old + new))
        assert old and new and (way == "copytruncate" or len(old + new) == run.stats["frames"])


def test_sighup_ends_a_run_of_files_cleanly_except_under_nohup(tmp_path, model):
    pipeline = write_pipeline(tmp_path, model, ["r.jsonl", "v.mp4"], live=False)
    results = tmp_path / "r.jsonl"
    with started(pipeline) as run:
        run.writes_more(results)
        assert run.end(signal.SIGHUP) == 129
    assert frame_count(tmp_path / "v.mp4") == line_count(results) == run.stats["frames"]

    results.unlink()
    with started(pipeline, prefix=["nohup"]) as run:
        run.writes_more(results)
        run.process.send_signal(signal.SIGHUP)
        run.writes_more(results, 500)
        assert run.end() == 143
