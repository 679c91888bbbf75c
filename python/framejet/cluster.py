"""Spreads an archive of videos over a Ray cluster. docs/cluster.md describes it."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from framejet._archive import Receipt, ResultFolder, find_videos
from framejet._backlog import Backlog
from framejet._job import Job
from framejet._worker import Endings, Worker
from framejet.errors import ConfigError, ModelError, OutputError, SourceError
from framejet.options import JobOptions, StrPath

try:
    import ray
    from ray.exceptions import RayError, RayTaskError

    from framejet._ray import connect
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(f"framejet.cluster needs the extra `ray`: {missing}") from missing

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["FailedVideosError", "Outcome", "run"]

logger = logging.getLogger(__name__)

# Of workers in a row that finish no video, before their place is given up.
_MOST_LOSSES = 10


@dataclass(frozen=True)
class Outcome:
    """What became of a video. It has either a `result` or an `error`."""

    video: Path
    result: Path | None = None
    error: str | None = None
    # In this call. A result with none is from an earlier one.
    attempts: int = 0
    frames: int = 0
    # The host and the device that made the result.
    worker: str = ""


class FailedVideosError(SourceError):
    """Some videos have failed, and all the others are finished. `outcomes` has them all."""

    outcomes: list[Outcome]


def run(
    videos: StrPath | Iterable[StrPath],
    *,
    out: StrPath,
    pipeline: StrPath | Mapping[str, Any] | None = None,
    workers: int | None = None,
    videos_at_once: int | None = None,
    retries: int = 2,
    patience: float = 900,
    overwrite: bool = False,
    check: bool = True,
    **options: Unpack[JobOptions],
) -> list[Outcome]:
    """Writes one JSON Lines file for each video to the folder `out`, unless it is there already.

    `videos` are files, folders or patterns. `pipeline` and `options` are as for `Pipeline`.
    A video that fails stops no other, and FailedVideosError is raised at the end.

    workers: how many; by default one for each GPU, or without any for each node.
    videos_at_once: in each worker's pipeline; by default 32 on a GPU and 8 on a CPU.
    retries: how often a video is tried again after its worker was lost.
    patience: the seconds to wait while there is no worker at all.
    overwrite: replaces results of another configuration, which are otherwise an error.
    check: if false, a video that fails raises nothing, and its outcome says why.
    """
    for name, value, least in (
        ("workers", workers, 1),
        ("videos_at_once", videos_at_once, 1),
        ("retries", retries, 0),
        ("patience", patience, 0),
    ):
        if value is not None and value < least:
            raise ConfigError(f"`{name}` must be at least {least}, not {value}")
    job = Job(pipeline, options)
    paths = find_videos(videos)
    folder = ResultFolder(Path(out).absolute())
    with folder.claim():
        earlier = folder.find_current(paths, job.fingerprint, overwrite)
        outcomes = {video: _success(folder, receipt, 0) for video, receipt in earlier.items()}
        backlog = Backlog((video for video in paths if video not in earlier), retries)
        logger.info("%d of %d videos are finished already", len(earlier), len(paths))
        if backlog:
            plan = _plan(job, workers, videos_at_once, len(backlog))
            outcomes |= _Crew(job, folder, backlog, plan).work(patience)
    in_order = [outcomes[video] for video in paths]
    errors = [outcome.error for outcome in in_order if outcome.error]
    if check and errors:
        failure = FailedVideosError(f"{len(errors)} of {len(paths)} videos failed: {errors[0]}")
        failure.outcomes = in_order
        raise failure
    return in_order


def _success(folder: ResultFolder, receipt: Receipt, attempts: int) -> Outcome:
    video = Path(receipt.video)
    return Outcome(video, folder.result(video), None, attempts, receipt.frames, receipt.worker)


@dataclass(frozen=True)
class _Plan:
    workers: int
    videos_at_once: int
    # What each worker asks of Ray.
    resources: dict[str, float]


def _plan(job: Job, workers: int | None, videos_at_once: int | None, videos: int) -> _Plan:
    connect()
    known = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = [node["Resources"] for node in known if node["Alive"]]
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    if "cuda:0" in job.devices or ("auto" in job.devices and gpus > 0):
        count, at_once, resources = gpus, 32, {"num_gpus": 1.0, "num_cpus": 0.0}
    else:
        # One engine uses all of a node's cores. Every node has room for the smallest one's.
        cores = [node["CPU"] for node in nodes if node.get("CPU")]
        count, at_once, resources = len(cores), 8, {"num_cpus": min(cores, default=1.0)}
    return _Plan(min(workers or max(count, 1), videos), videos_at_once or at_once, resources)


@dataclass
class _Place:
    """Where one worker follows another. Each has one call under way: its start, or an exchange."""

    actor: Any
    call: ray.ObjectRef[Endings | None]
    losses: int
    is_ready: bool = False
    held: set[Path] = field(default_factory=set)


class _Crew:
    """Keeps the workers supplied with videos, and replaces those that are lost."""

    def __init__(self, job: Job, folder: ResultFolder, backlog: Backlog, plan: _Plan) -> None:
        self._job = job
        self._folder = folder
        self._backlog = backlog
        self._plan = plan
        self._places: list[_Place] = []
        self._outcomes: dict[Path, Outcome] = {}
        self._last_loss = ""

    def work(self, patience: float) -> dict[Path, Outcome]:
        logger.info(
            "asking for workers: %d, each with %s", self._plan.workers, self._plan.resources
        )
        try:
            for _ in range(self._plan.workers):
                self._hire(losses=0)
            deadline = time.monotonic() + patience
            while self._backlog and self._places:
                if any(place.is_ready for place in self._places):
                    deadline = time.monotonic() + patience
                elif time.monotonic() > deadline:
                    break
                calls = {place.call: place for place in self._places}
                for call in ray.wait(list(calls), timeout=1)[0]:
                    self._attend(calls[call])
        finally:
            for place in self._places:
                ray.kill(place.actor)
        self._give_up(patience)
        return self._outcomes

    def _hire(self, losses: int) -> None:
        drafts = self._folder.drafts / uuid.uuid4().hex
        drafts.mkdir(parents=True)
        worker: Any = ray.remote(Worker)
        actor = worker.options(scheduling_strategy="SPREAD", **self._plan.resources).remote()
        self._places.append(
            _Place(actor, actor.start.remote(self._job, self._folder, drafts), losses)
        )

    def _attend(self, place: _Place) -> None:
        try:
            endings = ray.get(place.call) or {}
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            # These would meet every other worker and video too.
            fatal = (OutputError,) if place.is_ready else (OutputError, ConfigError, ModelError)
            if isinstance(cause, fatal):
                raise cause from None
            # Ray's own errors go on for a page, which it logs by itself.
            first_line = str(cause).partition("\n")[0]
            self._replace(place, f"{type(cause).__name__}: {first_line}")
            return
        place.is_ready = True
        for video, ending in endings.items():
            place.held.remove(video)
            place.losses = 0
            self._close(video, ending)
        videos = self._backlog.take(place.held, self._plan.videos_at_once, len(self._places))
        place.held.update(videos)
        place.call = place.actor.exchange.remote(videos)

    def _replace(self, place: _Place, cause: str) -> None:
        logger.warning("a worker was lost, with %d of the videos: %s", len(place.held), cause)
        ray.kill(place.actor)
        self._places.remove(place)
        self._last_loss = cause
        for video in sorted(place.held):
            receipt = self._folder.receipt(video)
            if receipt and receipt.fingerprint == self._job.fingerprint and receipt.is_current():
                self._close(video, receipt)  # Only its report was lost.
            elif not self._backlog.put_back(video):
                self._close(video, f"{video}: its worker was lost at every attempt; last, {cause}")
        if place.losses + 1 < _MOST_LOSSES:
            self._hire(place.losses + 1)

    def _give_up(self, patience: float) -> None:
        if not self._backlog:
            return
        if self._places:
            why = f"no worker with {self._plan.resources} was ready for {patience:g} s"
        else:
            why = f"every worker was lost {_MOST_LOSSES} times in a row; last, {self._last_loss}"
        logger.error("%d of the videos are left undone: %s", len(self._backlog), why)
        for video in self._backlog.untaken():
            attempts = self._backlog.attempts[video]
            self._outcomes[video] = Outcome(video, error=f"{video}: {why}", attempts=attempts)

    def _close(self, video: Path, ending: Receipt | str) -> None:
        self._backlog.close()
        attempts = self._backlog.attempts[video]
        if isinstance(ending, Receipt):
            logger.info("%s: %d frames; %d to go", video, ending.frames, len(self._backlog))
            self._outcomes[video] = _success(self._folder, ending, attempts)
        else:
            logger.warning("%s", ending)
            self._outcomes[video] = Outcome(video, error=ending, attempts=attempts)
