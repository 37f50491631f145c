"""What can go wrong on the edge."""

from motewatch_proto.errors import MotewatchError


class SourceError(MotewatchError):
    """A video, picture or frame cannot be used."""


class ModelError(MotewatchError):
    """A model file cannot be used."""


class SpoolError(MotewatchError):
    """The agent's state folder cannot be used."""


class LinkError(MotewatchError):
    """The aggregator cannot be reached for now."""


class ControlError(MotewatchError):
    """The agent cannot do what was asked."""


class ConflictError(ControlError):
    """A change was made against an old revision of the agent's state."""


class NotFoundError(ControlError):
    """The agent has no such camera."""
