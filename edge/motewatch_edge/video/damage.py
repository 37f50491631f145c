"""Which frames differ from their neighbours because data was lost."""

import av


class Damage:
    """That is a frame that the decoder had to patch, and the key frame at which the patches vanish again."""

    def __init__(self) -> None:
        self.faults = 0
        self._noted = self._unhealed = False

    def note(self) -> None:
        """A packet was corrupt or could not be decoded."""
        self.faults += 1
        self._noted = self._unhealed = True

    def see(self, decoded: av.VideoFrame) -> None:
        if decoded.is_corrupt:
            self.note()
        elif decoded.key_frame and self._unhealed:
            self._noted, self._unhealed = True, False

    def take(self) -> bool:
        """Whether there was such a frame since the last call."""
        noted, self._noted = self._noted, False
        return noted

    def decode(self, stream: av.VideoStream, packet: av.Packet[av.VideoStream] | None) -> list[av.VideoFrame]:
        if packet is not None and packet.is_corrupt:
            self.note()
        try:
            return stream.decode(packet)
        except av.FFmpegError:
            self.note()
            return []
