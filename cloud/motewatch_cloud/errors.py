"""What can go wrong in the cloud."""

from motewatch_proto.errors import MotewatchError


class StoreError(MotewatchError):
    """The database cannot be used."""


class ServerError(MotewatchError):
    """The web server cannot start."""


class NotFoundError(MotewatchError):
    """A request names something that is not there."""


class ConflictError(MotewatchError):
    """A request cannot be met as things stand."""


class ReceiverError(MotewatchError):
    """An alert was not taken."""

    def __init__(self, problem: str, answered: bool = False) -> None:
        """`answered` means that the receiver is alive, so the fault may lie with this one alert."""
        super().__init__(problem)
        self.answered = answered
