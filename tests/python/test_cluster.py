"""`framejet.cluster` on a real cluster of two nodes."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from made_up import write_grey_clip

import framejet
from framejet.decoders import ObjectDecoder

ray = pytest.importorskip("ray")

from local_ray import LocalRay, local_ray  # noqa: E402

from framejet import cluster  # noqa: E402


@pytest.fixture(scope="module")
def session() -> Iterator[LocalRay]:
    with local_ray() as local:
        yield local


@pytest.fixture
def nodes(session: LocalRay) -> LocalRay:
    session.second_node()
    return session


def make_archive(folder: Path, *names: str) -> list[Path]:
    """Writes videos that all have different lengths."""
    videos = [folder / name for name in names]
    for index, video in enumerate(videos):
        video.parent.mkdir(parents=True, exist_ok=True)
        write_grey_clip(video, frames=20 + index)
    return videos


def contents(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in folder.glob("*.jsonl")}


def decoder_with(hook: Callable[[float], None]) -> ObjectDecoder:
    """Reads the grey model's box, after showing `hook` its centre: 0 for black, 32 for white."""

    def decode(outputs: list[Any]) -> tuple[Any, ...]:
        x = float(outputs[0][0, 0, 0])
        hook(x)
        return [[x - 4, 12, x + 4, 20]], [0.9], [0]

    return decode


def test_it_gives_the_commands_results_and_resumes(
    nodes: LocalRay, model: Path, command: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    odd = os.fsdecode(b"-{source} [1]*\n\xff") + "é" * 100 + ".y4m"
    good = make_archive(tmp_path / "archive", "a/x.y4m", "b/x.y4m", "b/x.mp4", odd)
    damaged = tmp_path / "archive/damaged.mp4"
    damaged.write_bytes(b"no video")
    missing = tmp_path / "missing.mp4"
    shutil.copy(model, tmp_path / "model.onnx")
    pipeline = tmp_path / "pipeline.yaml"
    pipeline.write_text(
        "sources: [camera.mp4]\noutputs: [unwanted.jsonl]\n"
        "stages: [{model: model.onnx, score: '${MIN_SCORE}', track: true}]\n"
    )
    # The nodes know neither this variable nor this folder.
    monkeypatch.setenv("MIN_SCORE", "0.5")
    monkeypatch.chdir(tmp_path)

    def run(overwrite: bool = False) -> dict[Path, cluster.Outcome]:
        with pytest.raises(cluster.FailedVideosError, match="2 of 6 videos failed") as raised:
            cluster.run(
                ["archive", missing],
                out="out",
                pipeline="pipeline.yaml",
                device="cpu",
                workers=1,
                videos_at_once=3,
                overwrite=overwrite,
            )
        return {outcome.video: outcome for outcome in raised.value.outcomes}

    first = run()
    for index, video in enumerate(good):
        expected = subprocess.check_output(
            [command, "run", pipeline, video, "--device=cpu", "--out=-", "--quiet"]
        )
        result = first[video].result
        assert result and result.read_bytes() == expected
        assert (first[video].frames, first[video].attempts) == (20 + index, 1)
    for video in damaged, missing:
        assert first[video].result is None and first[video].attempts == 1
        assert str(video) in str(first[video].error)
    assert len(contents(tmp_path / "out")) == len(good)
    assert not (tmp_path / "unwanted.jsonl").exists()
    assert not (tmp_path / "out/.framejet/drafts").exists()

    write_grey_clip(damaged, frames=3)
    write_grey_clip(good[0], frames=5)
    good[1].write_bytes(b"spoilt")
    kept = Path(str(first[good[1]].result)).read_bytes()
    second = run()
    assert [second[video].attempts for video in (damaged, *good)] == [1, 1, 1, 0, 0]
    assert [second[video].frames for video in (damaged, *good)] == [3, 5, 0, 22, 23]
    assert second[good[1]].result is None
    assert Path(str(first[good[1]].result)).read_bytes() == kept

    monkeypatch.setenv("MIN_SCORE", "0.95")
    before = contents(tmp_path / "out")
    with pytest.raises(framejet.ConfigError, match="5 of the results .* other settings"):
        run()
    assert contents(tmp_path / "out") == before
    redone = run(overwrite=True)[good[2]].result
    assert redone and json.loads(redone.read_text().splitlines()[0])["objects"] == []


def test_each_logical_device_gets_a_worker(nodes: LocalRay, model: Path, tmp_path: Path) -> None:
    videos = make_archive(tmp_path, "a.y4m", "b.y4m", "c.y4m", "d.y4m")
    seen = tmp_path / "seen"
    seen.mkdir()

    def meet(_: float) -> None:
        (seen / os.environ["CUDA_VISIBLE_DEVICES"]).touch()
        while len(list(seen.iterdir())) < 2:
            time.sleep(0.05)

    outcomes = cluster.run(
        videos, out=tmp_path / "out", model=model, format="raw", decoder=decoder_with(meet)
    )
    assert sorted(file.name for file in seen.iterdir()) == ["0", "1"]
    assert {outcome.worker.split(", ")[1] for outcome in outcomes} == {"GPU 0", "GPU 1"}


def test_a_video_that_crashes_its_worker_fails_alone(
    nodes: LocalRay, model: Path, tmp_path: Path
) -> None:
    innocent = write_grey_clip(tmp_path / "innocent.y4m", frames=5)
    culprit = write_grey_clip(tmp_path / "culprit.y4m", frames=30)

    def crash_when_light(x: float) -> None:
        if x > 20:
            os._exit(1)

    good, bad = cluster.run(
        [innocent, culprit],
        out=tmp_path / "out",
        model=model,
        device="cpu",
        format="raw",
        decoder=decoder_with(crash_when_light),
        workers=1,
        retries=1,
        check=False,
    )
    assert good.frames == 5
    assert bad.attempts == 2 and "its worker was lost at every attempt" in str(bad.error)
    assert good.result and list(contents(tmp_path / "out")) == [good.result.name]


def test_a_model_that_cannot_be_built_ends_the_call(
    nodes: LocalRay, clip: Path, tmp_path: Path
) -> None:
    (tmp_path / "model.onnx").write_text("no model")
    with pytest.raises(framejet.ModelError, match="model.onnx"):
        cluster.run(clip, out=tmp_path / "out", model=tmp_path / "model.onnx")


def test_a_killed_node_costs_only_a_retry(nodes: LocalRay, model: Path, tmp_path: Path) -> None:
    videos = make_archive(tmp_path / "archive", *(f"{number}.y4m" for number in range(8)))
    stalled, killed = tmp_path / "stalled", tmp_path / "killed"
    victim = nodes.second_node().node_id
    calls = [0]

    def stall(_: float) -> None:
        """The victim finishes two videos and stops within the next. The head waits for its end."""
        calls[0] += 1
        is_victim = ray.get_runtime_context().get_node_id() == victim
        if is_victim:
            if calls[0] < 60:
                return
            stalled.touch()
        while not killed.exists():
            time.sleep(0.05)
        if is_victim:
            os._exit(1)  # A worker outlives its node by a moment, in which it could finish.

    def run(out: str, hook: Callable[[float], None]) -> list[cluster.Outcome]:
        return cluster.run(
            videos,
            out=tmp_path / out,
            model=model,
            device="cpu",
            format="raw",
            decoder=decoder_with(hook),
            track=True,
            videos_at_once=2,
        )

    assert [outcome.attempts for outcome in run("calm", lambda _: None)] == [1] * 8
    calm = contents(tmp_path / "calm")
    assert sorted(text.count(b'"track":1') for text in calm.values()) == list(range(20, 28))

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, "disturbed", stall)
        try:
            while not stalled.exists() and not running.done():
                time.sleep(0.05)
            midway = contents(tmp_path / "disturbed")
            nodes.kill_second_node()
        finally:
            killed.touch()
        outcomes = running.result()

    assert 0 < len(midway) < 8 and midway.items() <= calm.items()
    assert contents(tmp_path / "disturbed") == calm
    assert sorted(outcome.attempts for outcome in outcomes) in ([1] * 7 + [2], [1] * 6 + [2] * 2)

    # The only GPUs went with that node.
    (waited,) = cluster.run(
        videos[0], out=tmp_path / "gpu", model=model, device="cuda", patience=1, check=False
    )
    assert "no worker" in str(waited.error) and waited.attempts == 0
