"""What can go wrong in training."""

from motewatch_proto.errors import MotewatchError


class DataError(MotewatchError):
    """A dataset cannot be used."""


class TrainingError(MotewatchError):
    """A run cannot start, or did not end in a usable model."""
