"""An ONNX Runtime session on the device that was asked for, or an error."""

import re
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import onnxruntime

from motewatch_edge.errors import ModelError

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "rocm": "MIGraphXExecutionProvider",
}

# The close look's batch differs from frame to frame, and by default each new size starts a search for an algorithm.
_PROVIDER_OPTIONS = {"cuda": {"cudnn_conv_algo_search": "HEURISTIC"}}


def open_session(content: bytes, path: Path, device: str, threads: int) -> onnxruntime.InferenceSession:
    """`device` is a key of PROVIDERS, with :N for a GPU other than the first."""
    named = re.fullmatch(r"([a-z]+)(?::(\d+))?", device.lower())
    if not named or named[1] not in PROVIDERS:
        raise ModelError(f"there is no device {device!r}. Choose from: {', '.join(PROVIDERS)}.")
    provider = PROVIDERS[named[1]]
    if provider not in onnxruntime.get_available_providers():
        raise ModelError(f"device {device}: this ONNX Runtime has no {provider}. Install a build that does.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Waiting threads would spin on the cores that decoding needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    chosen = _PROVIDER_OPTIONS.get(named[1], {}) | ({"device_id": named[2]} if named[2] else {})
    if named[1] in ("cuda", "tensorrt"):
        with redirect_stdout(StringIO()):  # It prints what it cannot find, among our results.
            onnxruntime.preload_dlls()
    unloaded = ModelError(f"device {device}: {provider} did not load. Check the driver and its libraries.")
    try:
        session = onnxruntime.InferenceSession(content, options, [(provider, chosen)], enable_fallback=0)
    except Exception as error:  # noqa: BLE001 - ONNX Runtime's errors share no narrower base.
        if named[1] != "cpu" and "PROTOBUF" not in str(error):
            raise unloaded from None
        hint = " Make one of it with `motewatch export`." if path.suffix.lower() in (".pt", ".safetensors") else ""
        raise ModelError(f"{path}: not an ONNX model, or a damaged one.{hint}") from None
    # A provider that fails to load gives way to the CPU without a word.
    if session.get_providers()[0] != provider:
        raise unloaded
    return session
