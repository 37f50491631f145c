"""The bulky fields of an event, which are given up first and stored apart."""

from typing import Literal

from motewatch_proto.v1.records_pb2 import Event

Picture = Literal["context_jpeg", "crop_webp", "stack_crops"]

PICTURES: tuple[Picture, ...] = ("context_jpeg", "crop_webp", "stack_crops")


def pictures_of(event: Event) -> dict[Picture, bytes]:
    """Those that it has."""
    contents = event.context_jpeg, event.crop_webp, event.stack_crops.SerializeToString()
    return {name: content for name, content in zip(PICTURES, contents, strict=True) if content}
