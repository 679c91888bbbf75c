"""Real-time video analytics: detections, tracks, text and events from cameras and files."""

from framejet import _native
from framejet.errors import ConfigError, DeviceError, Error, ModelError, OutputError, SourceError

__version__: str = _native.version()

__all__ = [
    "ConfigError",
    "DeviceError",
    "Error",
    "ModelError",
    "OutputError",
    "SourceError",
]
