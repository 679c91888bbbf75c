"""A cluster's worker: one pipeline that stays open, with videos added as others end."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from framejet._archive import ResultFolder, ResultReceipt, stamp_of
from framejet._job import Job
from framejet.errors import Error, OutputError, SourceError

# For each finished video, its receipt or an error message.
FinishedVideos = dict[Path, ResultReceipt | str]

_POLL_SECONDS = 0.02
# A worker asks for videos at least this often, in case a lost worker's videos were queued again.
_EXCHANGE_SECONDS = 1.0


class Worker:
    def start(self, job: Job, folder: ResultFolder, drafts: Path) -> None:
        """Builds the models. The caller has made the folder `drafts` for this worker alone."""
        self._name = os.uname().nodename
        if gpu := os.environ.get("CUDA_VISIBLE_DEVICES"):
            self._name += f", GPU {gpu}"
        if not drafts.is_dir():
            raise OutputError(f"{folder.path} is not on storage that {self._name} shares")
        self._fingerprint = job.fingerprint
        self._folder = folder
        self._drafts = drafts
        self._stamps: dict[Path, str] = {}
        self._pipeline = job.open(drafts)
        self._ending = ThreadPoolExecutor(1).submit(self._pipeline.finish)

    def exchange(self, videos: Sequence[Path]) -> FinishedVideos:
        """Adds videos, waits briefly, and returns the finished ones. Raises if the run fails."""
        finished: FinishedVideos = {}
        for video in videos:
            try:
                self._add(video)
            except OSError as error:
                finished[video] = f"{video}: {error.strerror}"
            except SourceError as error:
                finished[video] = str(error)
        deadline = time.monotonic() + _EXCHANGE_SECONDS
        while not finished and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            for source in self._ended_sources():
                finished[Path(source["name"])] = self._conclude(source)
        return finished

    def _add(self, video: Path) -> None:
        stamp = stamp_of(video)
        if not video.is_file():
            raise SourceError(f"{video}: it is not a plain file")
        self._check_run()
        self._pipeline.add_source(video)
        self._stamps[video] = stamp

    def _ended_sources(self) -> list[dict[str, Any]]:
        sources = self._pipeline.status()["sources"]
        # A run that fails stops first, and its sources then end early with no error of their own.
        self._check_run()
        return [source for source in sources if source["state"] in ("ended", "failed")]

    def _check_run(self) -> None:
        if self._ending.done() or self._pipeline.status()["stopping"]:
            self._ending.result()
            raise Error("the worker's run has ended by itself")

    def _conclude(self, source: dict[str, Any]) -> ResultReceipt | str:
        video = Path(source["name"])
        stamp = self._stamps.pop(video)
        draft = self._drafts / f"{source['file_name']}.jsonl"
        self._pipeline.remove_source(video)
        try:
            if source["error"]:
                return str(source["error"])
            worker = f"{self._name}, on {source['device']}"
            size = draft.stat().st_size
            receipt = ResultReceipt(
                str(video), stamp, self._fingerprint, size, source["frames"], worker
            )
            if not receipt.is_current():
                return f"{video}: it changed while it was read"
            self._folder.publish(draft, receipt)
            return receipt
        except OSError as error:
            raise OutputError(f"{self._folder.result(video)}: {error.strerror}") from error
        finally:
            draft.unlink(missing_ok=True)
