"""Small ONNX models that behave in known ways."""

import json
from pathlib import Path

import onnx
import onnx.parser

from motewatch_edge.detection.metadata import METADATA_KEY
from motewatch_edge.detection.model import SHIPPED_MODEL


def relabelled(path: Path, **changes: object) -> Path:
    """The shipped network, with another description."""
    graph = onnx.load(SHIPPED_MODEL)
    (entry,) = graph.metadata_props
    entry.value = json.dumps(json.loads(entry.value) | changes)
    onnx.save(graph, path)
    return path


def from_text(path: Path, text: str, facts: dict[str, str] | None = None) -> Path:
    """By default it describes itself as a model of one grey frame."""
    graph = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {text}')
    own = {"format_version": 1, "name": path.stem, "stack": {"offsets_s": [0]}, "classes": ["thing"], "threshold": 0.5}
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(own)} if facts is None else facts)
    onnx.save(graph, path)
    return path


def constant(path: Path, row: str = "10, 10, 14, 14, 0.9, 0") -> Path:
    return from_text(
        path, f"g (uint8[1,1,h,w] frame_0) => (float[1,6] boxes) {{ boxes = Constant<value = float[1,6] {{{row}}}>() }}"
    )


def fails_on_large_frames(path: Path) -> Path:
    """It picks a row by the frame's width, and has rows enough only for a small one."""
    body = """
        shape = Constant<value = int64[2] {300, 6}>()
        rows = ConstantOfShape(shape)
        width = Shape<start = 3>(frame_0)
        boxes = Gather(rows, width)
    """
    return from_text(path, f"g (uint8[1,1,h,w] frame_0) => (float[1,6] boxes) {{ {body} }}")
