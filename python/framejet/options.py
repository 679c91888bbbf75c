"""The command's options, as keywords."""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from numpy.typing import ArrayLike

from framejet import _native, _settings
from framejet.decoders import AttributeDecoder, ObjectDecoder
from framejet.errors import ConfigError

StrPath: TypeAlias = str | os.PathLike[str]
# A path or a URL, or a dictionary with the keys that a pipeline file has for it.
Uri: TypeAlias = StrPath | Mapping[str, Any]


class EngineOptions(TypedDict, total=False):
    """How models are built and run. None counts as not given."""

    device: str | Sequence[str] | None
    precision: str | None
    batch: int | None
    shape: Mapping[str, str | Sequence[int]] | None
    tune: str | None
    layer_precision: Mapping[str, str] | None
    plugins: StrPath | Sequence[StrPath] | None
    libraries: str | Sequence[str] | None
    max_memory: int | str | None
    calibration: StrPath | None


class JobOptions(EngineOptions, total=False):
    """What to make of any source."""

    # Of the only stage.
    model: StrPath | None
    format: str | None
    labels: StrPath | None
    classes: str | int | Sequence[str | int] | None
    score: float | None
    iou: float | None
    track: bool | None
    preprocess: Mapping[str, Any] | None
    start: ArrayLike | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
    # Of the only stage, or by the names of stages.
    decoder: ObjectDecoder | Mapping[str, ObjectDecoder] | None
    attribute_decoder: AttributeDecoder | Mapping[str, AttributeDecoder] | None
    # Of the run.
    max_frames: int | None
    decode: str | None
    rules: Sequence[Mapping[str, Any]] | None
    set: Mapping[str, Any] | None


class Options(JobOptions, total=False):
    """Those of `framejet run`, and a few that only a program can use."""

    # Of every source.
    realtime: bool | None
    loop: bool | None
    user: str | None
    password: str | None
    transport: str | None
    timeout: float | str | None
    live: bool | None
    # Of the run.
    out: Uri | Sequence[Uri] | None
    stats: StrPath | None
    listen: str | int | None
    max_watts: float | None
    max_celsius: float | None
    lockstep: bool | None
    pixels: bool | None


_STAGE_KEYS = ("model", "format", "labels", "classes", "score", "iou", "track", "preprocess")
_SOURCE_KEYS = ("realtime", "loop", "user", "password", "transport", "timeout", "live")
# The key of the pipeline file that each of these keywords sets.
_RUN_KEYS = {
    "sources": "sources",
    "out": "outputs",
    "device": "device",
    "max_frames": "max_frames",
    "decode": "decode",
    "listen": "server.listen",
    "max_watts": "limits.watts",
    "max_celsius": "limits.celsius",
    "rules": "rules",
    "lockstep": "lockstep",
} | {key: f"sources.*.{key}" for key in _SOURCE_KEYS}


def _given(options: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """Those that are not None, with their values as a pipeline file has them."""
    known = list(known)
    for name in options.keys() - known:
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean '{nearest[0]}'?" if nearest else f"there are {', '.join(known)}"
        raise TypeError(f"unknown keyword '{name}'; {hint}")
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(given.get("classes"), str):
        given["classes"] = given["classes"].split(",")
    if isinstance(given.get("shape"), Mapping):
        given["shape"] = {
            name: "x".join(map(str, shape)) if isinstance(shape, list | tuple) else shape
            for name, shape in given["shape"].items()
        }
    return given


def engine_options(options: Mapping[str, Any]) -> _native.EngineOptions:
    stage = _given(options, EngineOptions.__annotations__)
    return _settings.parse({"stages": [stage]}, within="stages[0]").stages[0].engine


def _stage_for(keyword: str, config: _native.Config) -> str:
    stages = config.stages
    if keyword == "start" and len(stages) > 1:
        stages = [stage for stage in stages if stage.follows]
        if len(stages) != 1:
            raise ConfigError("`start` needs exactly one stage of the format ostrack")
    if len(stages) > 1:
        raise ConfigError(
            f"the pipeline has several stages, so say which one `{keyword}` is for, "
            f"as in set={{'stages.{stages[0].name}.{keyword}': ...}}"
        )
    return stages[0].name


def _load(path: str) -> _native.Config:
    try:
        return _native.Config.load(path)
    except ConfigError as error:
        if path.lower().endswith((".yaml", ".yml", ".json")):
            raise
        raise ConfigError(f"{error}; a video goes in `sources`, or to framejet.run") from None


def make_config(
    pipeline: StrPath | Mapping[str, Any] | None, options: Mapping[str, Any]
) -> _native.Config:
    """Reads a file or a dictionary, and lets `options` change it. These may hold `sources`."""
    given = _given(options, [*Options.__annotations__, "sources"])
    if isinstance(pipeline, str | bytes | os.PathLike):
        config = _load(os.fsdecode(pipeline))
    elif pipeline is None or isinstance(pipeline, Mapping):
        config = _settings.parse(pipeline or {})
    else:
        raise TypeError(f"a pipeline is a path or a dictionary, not {type(pipeline).__name__}")

    if not config.stages and "model" in given:
        config.add_stage()
    for keyword, value in given.items():
        if keyword in (*_STAGE_KEYS, "start") and config.stages:
            _settings.set_key(config, f"stages.{_stage_for(keyword, config)}.{keyword}", value)
        elif keyword in EngineOptions.__annotations__ and keyword not in _RUN_KEYS:
            for stage in config.stages:
                _settings.set_key(config, f"stages.{stage.name}.{keyword}", value)
    for keyword, key in _RUN_KEYS.items():
        if keyword in given:
            _settings.set_key(config, key, given[keyword])
    if not isinstance(settings := given.get("set", {}), Mapping):
        raise TypeError("`set` takes a dictionary, as in {'stages.detect.score': 0.4}")
    for key, value in settings.items():
        _settings.set_key(config, key, value)

    if "stats" in given:
        config.set_stats(os.fsdecode(given["stats"]))
    if "FRAMEJET_TOKEN" in os.environ and not config.has_token:
        _settings.set_key(config, "server.token", os.environ["FRAMEJET_TOKEN"])
    if given.get("pixels"):
        _native.ask_for_pixels(config)
    if config.lockstep:
        config.allow_late_targets()
    return config
