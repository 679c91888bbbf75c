"""Real-time video analytics: detections, tracks, text and events from cameras and files."""

from framejet import _native, log
from framejet.errors import ConfigError, DeviceError, Error, ModelError, OutputError, SourceError
from framejet.options import Options
from framejet.pipeline import Pipeline, run
from framejet.records import Attribute, Event, Frame, Object

__version__: str = _native.version()

__all__ = [
    "Attribute",
    "ConfigError",
    "DeviceError",
    "Error",
    "Event",
    "Frame",
    "ModelError",
    "Object",
    "Options",
    "OutputError",
    "Pipeline",
    "SourceError",
    "log",
    "run",
]
