"""A camera's settings, to and from their gRPC message."""

from typing import Any

from google.protobuf.json_format import MessageToDict

from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.events.rules import Zone
from motewatch_proto.v1 import control_pb2


def to_message(config: CameraConfig, reveal: bool = False) -> control_pb2.Camera:
    """Without `reveal`, it holds nothing secret."""
    return control_pb2.Camera(
        name=config.name,
        source=(config.source.get_secret_value() if reveal else config.shown_source).encode(errors="replace").decode(),
        username=config.username,
        password=config.read_password() if reveal else None,
        rate=config.rate,
        zones=map(_zone, config.zones),
        masks=map(_zone, config.masks),
        limits=control_pb2.Limits(**config.limits.model_dump(exclude_defaults=True)),
    )


def to_fields(message: control_pb2.Camera) -> dict[str, Any]:
    """Those that are set, as CameraConfig takes them."""
    fields = MessageToDict(message, preserving_proto_field_name=True)
    for zone in (*fields.get("zones", ()), *fields.get("masks", ())):
        zone["polygon"] = [(point.get("x", 0), point.get("y", 0)) for point in zone.get("polygon", ())]
    return fields


def _zone(zone: Zone) -> control_pb2.Zone:
    return control_pb2.Zone(name=zone.name, polygon=[control_pb2.Point(x=x, y=y) for x, y in zone.polygon])
