"""Everything that runs beside the cameras."""

import os

# ONNX Runtime reads this once, on import; its Python switch comes too late.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
