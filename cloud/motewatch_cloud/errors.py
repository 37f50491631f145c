"""What can go wrong in the cloud."""

from motewatch_proto.errors import MotewatchError


class StoreError(MotewatchError):
    """The database cannot be used."""


class ServerError(MotewatchError):
    """The web server cannot start."""
