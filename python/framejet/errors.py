"""The library's errors. A message says where, what was found and what is accepted."""


class Error(Exception):
    """The base class of all framejet's errors."""


class ConfigError(Error, ValueError):
    """Wrong options, or a wrong pipeline."""


class ModelError(Error):
    """A model that cannot be read, compiled or run on the given tensors."""


class SourceError(Error):
    """A video, image or folder that cannot be read."""


class OutputError(Error):
    """A result that cannot be written."""


class DeviceError(Error):
    """A GPU, driver or run-time library that is missing or has failed."""
