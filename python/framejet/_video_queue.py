"""Assigns videos to workers, and retries those of a lost worker. Nothing here needs Ray."""

import math
from collections import Counter, deque
from collections.abc import Collection, Iterable
from pathlib import Path


class VideoQueue:
    """The videos that have no outcome yet."""

    def __init__(self, videos: Iterable[Path], retries: int) -> None:
        self.attempts: Counter[Path] = Counter()
        self._retries = retries
        self._waiting = deque(videos)
        # A video that crashes its worker interrupts that worker's other videos too. So a video's
        # last attempt runs alone on a worker, and only the video that causes the crash fails.
        self._suspects: deque[Path] = deque()
        self._open = len(self._waiting)

    def __len__(self) -> int:
        return self._open

    def take(self, held: Collection[Path], at_once: int, workers: int) -> list[Path]:
        """Takes more videos for a worker that is already reading the `held` videos."""
        if any(self._is_suspect(self.attempts[video] - 1) for video in held):
            return []
        # The first worker to be ready must leave the others their share of a small archive.
        room = min(at_once, math.ceil(self._open / workers)) - len(held)
        videos = [self._waiting.popleft() for _ in range(min(room, len(self._waiting)))]
        if not held and not videos and self._suspects:
            videos = [self._suspects.popleft()]
        self.attempts.update(videos)
        return videos

    def close(self) -> None:
        """Marks one taken video as finished."""
        self._open -= 1

    def put_back(self, video: Path) -> bool:
        """Queues a video for a retry. Returns False if it has no attempt left."""
        used = self.attempts[video]
        if used > self._retries:
            return False
        (self._suspects if self._is_suspect(used) else self._waiting).append(video)
        return True

    def untaken(self) -> list[Path]:
        return [*self._waiting, *self._suspects]

    def _is_suspect(self, lost_attempts: int) -> bool:
        return 0 < lost_attempts == self._retries
