"""An archive's videos, and the folder of their results. Nothing here needs Ray."""

import contextlib
import dataclasses
import errno
import fcntl
import glob
import hashlib
import json
import logging
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from framejet import _native
from framejet.errors import ConfigError, OutputError, SourceError
from framejet.options import StrPath

logger = logging.getLogger("framejet.cluster")


def find_videos(sources: StrPath | Iterable[StrPath]) -> list[Path]:
    """Lists absolute paths without duplicates. A missing file stays listed, and fails later."""
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    found = (_absolute(video) for source in sources for video in _expand(os.fspath(source)))
    return list(dict.fromkeys(found))


def _expand(source: str) -> list[str]:
    # A URL without its scheme would be a missing file, whose outcome shows the password.
    if "://" in source or _native.redact_location(source) != source:
        raise SourceError("an archive is made of files on shared storage, not of URLs")
    if os.path.isdir(source):
        paths = list(_files_below(source))
    elif not os.path.exists(source) and glob.escape(source) != source:
        paths = glob.glob(source, recursive=True)
    else:
        return [source]
    videos = [path for path in paths if _native.is_video_name(path) and not os.path.isdir(path)]
    if not videos:
        raise SourceError(f"{source}: no video is in it or matches it")
    return sorted(videos)


def _files_below(folder: str) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise SourceError(f"{error.filename}: {error.strerror}") from error

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (os.path.join(parent, name) for name in files if not name.startswith("."))


def _absolute(path: str) -> Path:
    """Keeps symbolic links, since nodes may mount a path differently, unless `..` follows one."""
    if ".." in Path(path).parts:
        return Path(path).parent.resolve() / Path(path).name
    return Path(path).absolute()


def result_name(video: Path) -> str:
    """The result's file name. It depends only on the path, so it is stable as the archive grows."""
    readable = re.sub(r"[^\w.-]+", "_", video.name).lstrip(".-")
    short = readable.encode()[:120].decode(errors="ignore") or "video"
    return f"{short}.{hashlib.sha256(os.fsencode(video)).hexdigest()[:16]}.jsonl"


def stamp_of(video: Path) -> str:
    status = video.stat()
    return f"{status.st_size} bytes, written at {status.st_mtime_ns} ns"


@dataclass(frozen=True)
class ResultReceipt:
    """Records which video, pipeline and worker a result was made from."""

    video: str
    stamp: str
    fingerprint: str
    result_bytes: int
    frames: int
    worker: str

    def is_current(self) -> bool:
        """Whether the video is unchanged. A video that was deleted since keeps its result."""
        try:
            return stamp_of(Path(self.video)) == self.stamp
        except OSError:
            return True


class ResultFolder:
    """The results, each with a receipt. An old result stays until a new one is renamed over it.

    A result and its receipt cannot be replaced atomically, so the new receipt first gets a pending
    name. While a pending receipt exists, the result is not trusted and the video is read again.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.drafts = path / ".framejet" / "drafts"
        self._receipts = path / ".framejet" / "receipts"

    def result(self, video: Path) -> Path:
        return self.path / result_name(video)

    def _receipt_file(self, video: Path) -> Path:
        return (self._receipts / result_name(video)).with_suffix(".json")

    def _pending_file(self, video: Path) -> Path:
        return self._receipt_file(video).with_suffix(".pending")

    def receipt(self, video: Path) -> ResultReceipt | None:
        """The video's receipt, or None if the result is missing or its size has changed."""
        if self._pending_file(video).exists():
            return None
        try:
            receipt = ResultReceipt(**json.loads(self._receipt_file(video).read_bytes()))
            return receipt if self.result(video).stat().st_size == receipt.result_bytes else None
        except (FileNotFoundError, TypeError, ValueError):
            return None

    def find_current(
        self, videos: Iterable[Path], fingerprint: str, overwrite: bool
    ) -> dict[Path, ResultReceipt]:
        """The receipts of the videos that need not be read again."""
        receipts = {
            video: self.receipt(video)
            for video in videos
            if self.result(video).exists() and not self._pending_file(video).exists()
        }
        ours = {
            video: receipt
            for video, receipt in receipts.items()
            if receipt and receipt.fingerprint == fingerprint
        }
        foreign = [video for video in receipts if video not in ours]
        if foreign and not overwrite:
            raise ConfigError(
                f"{len(foreign)} of the results in {self.path} were made with other settings or "
                f"models, or altered since, such as {result_name(foreign[0])}: "
                "choose another folder, or pass overwrite=True to make them again"
            )
        current = {video: receipt for video, receipt in ours.items() if receipt.is_current()}
        for video in ours.keys() - current.keys():
            logger.warning("%s has changed since its result was made, and is read again", video)
        return current

    def publish(self, draft: Path, receipt: ResultReceipt) -> None:
        video = Path(receipt.video)
        receipt_draft = draft.with_suffix(".json")
        receipt_draft.write_text(json.dumps(dataclasses.asdict(receipt)) + "\n")
        _move_whole(receipt_draft, self._pending_file(video))
        _move_whole(draft, self.result(video))
        self._pending_file(video).replace(self._receipt_file(video))

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Locks the folder, and removes temporary files, even those that a killed call left."""
        with contextlib.ExitStack() as stack:
            try:
                self._receipts.mkdir(parents=True, exist_ok=True)
                lock = stack.enter_context(open(self._receipts.with_name("lock"), "w"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise OutputError(
                    f"{self.path}: another call is writing its results here"
                ) from None
            except OSError as error:
                # Some shared file systems are mounted without locks.
                if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                    raise OutputError(f"{self.path}: {error.strerror}") from error
            shutil.rmtree(self.drafts, ignore_errors=True)
            stack.callback(shutil.rmtree, self.drafts, ignore_errors=True)
            yield


def _move_whole(draft: Path, path: Path) -> None:
    """Syncs before renaming, or a power cut could leave the new name with no content."""
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.replace(path)
