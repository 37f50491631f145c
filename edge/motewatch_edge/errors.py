"""What can go wrong on the edge."""

from motewatch_proto.errors import MotewatchError


class SourceError(MotewatchError):
    """A video, picture or frame cannot be used."""


class ModelError(MotewatchError):
    """A model file cannot be used."""


class SpoolError(MotewatchError):
    """The agent's state folder cannot be used."""
