"""Whether a new model has made an agent's cameras worse."""

from motewatch_proto.v1.control_pb2 import CameraStatus, GetStatusResponse

_WORSE_SKIPPING = 0.2
_FAILED = "failed on its frames"


def harm(
    before: GetStatusResponse, start: GetStatusResponse, end: GetStatusResponse, only_failures: bool = False
) -> str:
    """From the status before the swap, just after it, and at the end of a watch. Empty if none came to harm."""
    stages = [by_name(status) for status in (before, start, end)]
    for name in sorted(working(before).intersection(*stages)):
        if (found := _harm(*(stage[name] for stage in stages))) and (found == _FAILED or not only_failures):
            return f"{name} {found}"
    return ""


def by_name(status: GetStatusResponse) -> dict[str, CameraStatus]:
    return {camera.camera.name: camera for camera in status.cameras}


def working(status: GetStatusResponse) -> set[str]:
    return {name for name, camera in by_name(status).items() if camera.state in ("ok", "degraded", "failing")}


def _harm(before: CameraStatus, start: CameraStatus, end: CameraStatus) -> str:
    analysed, skipped = end.frames_analysed - start.frames_analysed, end.frames_skipped - start.frames_skipped
    usual = before.frames_skipped / max(before.frames_skipped + before.frames_analysed, 1)
    # A camera that was already failing is judged from the swap, which may be its cure.
    if end.failures > (start.failures + 1 if before.state == "failing" else before.failures):
        return _FAILED
    if end.state not in ("ok", "finished", before.state):
        return f"became {end.state}"
    if analysed <= 0 and end.state != "finished":
        return "analysed no frames"
    if skipped > (usual + _WORSE_SKIPPING) * (analysed + skipped):
        return f"skipped {skipped} of {analysed + skipped} frames"
    return ""
