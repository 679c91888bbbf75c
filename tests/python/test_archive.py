"""The parts of `framejet.cluster` that need no cluster."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import Any

import pytest

import framejet
from framejet._archive import ResultFolder, ResultReceipt, find_videos, result_name, stamp_of
from framejet._job import Job
from framejet._video_queue import VideoQueue
from framejet._worker import Worker


def touch(folder: Path, *names: str) -> list[Path]:
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_folders_patterns_and_lists_give_each_video_once(tmp_path: Path) -> None:
    folder = tmp_path / "[archive]"
    videos = touch(folder, "a.MP4", "b/c/d.mkv", "b/e.mp4")
    touch(folder, "notes.txt", "photo.jpg", ".hidden.mp4", ".trash/f.mp4")
    (folder / "loop").symlink_to(folder)
    assert find_videos(folder) == videos
    assert find_videos(f"{tmp_path}/*/b/*") == [videos[2]]
    assert find_videos([videos[2], folder, folder / "b/../a.MP4"]) == [videos[2], *videos[:2]]
    for wrong in f"{tmp_path}/*.avi", "rtsp://camera.example/stream", "me:s3cret@camera/a.mp4":
        with pytest.raises(framejet.SourceError) as raised:
            find_videos(wrong)
        assert "s3cret" not in str(raised.value)


def test_names_are_plain_and_differ_whatever_the_case() -> None:
    long = "é" * 126
    paths = ["/a/x.mp4", "/b/x.mp4", "/a/x.mkv", "/a/X.mp4", "/a/x y.mp4", "/a/x_y.mp4", "/a/..."]
    paths += [f"/a/{long}1", f"/a/{long}2", os.fsdecode(b"/a/\xfe"), os.fsdecode(b"/a/\xff")]
    names = [result_name(Path(path)) for path in paths]
    assert len({name.lower() for name in names}) == len(paths)
    assert all(len(name.encode()) < 150 and name[0] not in ".-" for name in names)
    # Results of earlier releases are found by this name.
    assert names[0] == "x.mp4.b4863776f9f10c28.jsonl"


def test_a_result_counts_only_with_its_receipt_and_size(tmp_path: Path) -> None:
    (video,) = touch(tmp_path, "a.mp4")
    folder = ResultFolder(tmp_path / "out")
    receipt = ResultReceipt(str(video), stamp_of(video), "settings", 3, 1, "here")
    with folder.claim():
        (tmp_path / "draft.jsonl").write_text("{}\n")
        folder.publish(tmp_path / "draft.jsonl", receipt)
    assert folder.find_current([video], "settings", overwrite=False) == {video: receipt}

    folder.result(video).write_text("{")
    with pytest.raises(framejet.ConfigError, match="altered since"):
        folder.find_current([video], "settings", overwrite=False)
    assert folder.find_current([video], "settings", overwrite=True) == {}
    assert folder.result(video).read_text() == "{"


@pytest.mark.parametrize("renames", range(4))
def test_a_result_is_replaced_in_one_step(
    renames: int, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    """The worker dies after so many renames. Both results have the same size."""
    (video,) = touch(tmp_path, "a.mp4")
    folder = ResultFolder(tmp_path / "out")

    def publish(settings: str) -> None:
        (tmp_path / "draft.jsonl").write_text(settings)
        receipt = ResultReceipt(str(video), stamp_of(video), settings, 3, 1, "here")
        with folder.claim(), contextlib.suppress(StopIteration):
            folder.publish(tmp_path / "draft.jsonl", receipt)

    publish("old")
    assert folder.find_current([video], "new", overwrite=True) == {}
    replace, allowed = Path.replace, iter([None] * renames)
    monkeypatch.setattr(Path, "replace", lambda *paths: next(allowed) or replace(*paths))
    publish("new")
    content = folder.result(video).read_text()
    assert content == ("old" if renames < 2 else "new")
    current = [name for name in ("old", "new") if folder.find_current([video], name, True)]
    assert current == ([content] if renames in (0, 3) else [])


def test_one_call_has_the_folder_and_clears_old_drafts(tmp_path: Path) -> None:
    folder = ResultFolder(tmp_path)
    (draft,) = touch(folder.drafts, "killed/a.jsonl")
    with folder.claim():
        assert not draft.exists()
        with pytest.raises(framejet.OutputError, match="another call"), folder.claim():
            pass
    with pytest.raises(framejet.OutputError, match="Not a directory"):
        ResultFolder(*touch(tmp_path, "file")).claim().__enter__()


def test_the_fingerprint_follows_settings_and_every_file_of_a_model(tmp_path: Path) -> None:
    model, weights, labels = touch(tmp_path, "model.onnx", "w" * 200, "labels.txt")
    model.write_bytes(b"\x0a\x08location\x12\xc8\x01" + weights.name.encode())

    def fingerprint(**options: Any) -> str:
        return Job(None, {"model": model, "labels": labels, **options}).fingerprint  # type: ignore

    def other_decoder(outputs: list[Any]) -> tuple[Any, ...]:
        return [], [], []

    seen = [fingerprint(), fingerprint(score=0.3), fingerprint(set={"max_frames": 9})]
    seen += [fingerprint(decoder=touch), fingerprint(decoder=other_decoder)]
    assert fingerprint(iou=None, model=str(model)) == seen[0]
    assert fingerprint(iou=0.5, track=True) == fingerprint(track=True, iou=0.5)
    for file in weights, labels, tmp_path / "preprocessor_config.json", model:
        file.write_text("changed")
        seen.append(fingerprint())
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"device": "cuda:1"}, framejet.ConfigError, "sees one GPU"),
        ({"device": ["cuda:0", "cuda:0"]}, framejet.ConfigError, "sees one GPU"),
        ({"set": {"server.listen": 8080}}, framejet.ConfigError, "serve no HTTP"),
        ({"set": {"stages.detect.sources": ["gate"]}}, framejet.ConfigError, "certain sources"),
        ({"loop": True}, TypeError, "no keyword 'loop'"),
        ({"model": None}, framejet.ConfigError, "no stage"),
        ({"labels": "missing.txt"}, framejet.ModelError, "missing.txt: there is no such file"),
    ],
)
def test_wrong_options_need_no_worker_to_fail(
    model: Path, options: Any, error: type[Exception], words: str
) -> None:
    given: Any = {"model": model, **options}
    with pytest.raises(error, match=words):
        Job(None, given)


def test_a_worker_refuses_storage_that_is_not_the_callers(model: Path, tmp_path: Path) -> None:
    copy = Path(shutil.copy(model, tmp_path))
    job = Job(None, {"model": copy})
    with pytest.raises(framejet.OutputError, match="not on storage that .* shares"):
        Worker().start(job, ResultFolder(tmp_path), tmp_path / "elsewhere")
    copy.write_bytes(b"another model")
    with pytest.raises(framejet.ConfigError, match="differs from the caller's"):
        Worker().start(job, ResultFolder(tmp_path), tmp_path)


def test_a_run_that_fails_publishes_nothing(model: Path, clip: Path, tmp_path: Path) -> None:
    def fail_midway(outputs: list[Any]) -> tuple[Any, ...]:
        if outputs[0][0, 0, 0] > 20:
            raise ArithmeticError("too light")
        return [], [], []

    job = Job(None, {"model": model, "device": "cpu", "format": "raw", "decoder": fail_midway})
    folder = ResultFolder(tmp_path)
    worker = Worker()
    with folder.claim(), pytest.raises(ArithmeticError):
        worker.start(job, folder, tmp_path / ".framejet")
        endings = worker.exchange([clip])
        while not endings:
            endings = worker.exchange([])
    assert not folder.result(clip).exists()


def test_workers_share_a_small_archive_and_a_last_attempt_is_alone() -> None:
    a, b, c, d = videos = [Path(name) for name in "abcd"]
    video_queue = VideoQueue(videos, retries=1)
    assert video_queue.take([], at_once=32, workers=2) == [a, b]
    assert video_queue.take([a, b], at_once=32, workers=2) == []
    assert video_queue.put_back(a) and video_queue.put_back(b)
    assert video_queue.take([], at_once=1, workers=1) == [c]
    assert video_queue.take([c], at_once=32, workers=1) == [d]
    assert video_queue.take([c, d], at_once=32, workers=1) == []
    assert video_queue.take([], at_once=32, workers=1) == [a]
    assert video_queue.take([a], at_once=32, workers=1) == []
    assert not video_queue.put_back(a)
    assert video_queue.untaken() == [b] and video_queue.attempts[a] == 2
