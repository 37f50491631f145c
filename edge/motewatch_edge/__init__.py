"""Everything that runs beside the cameras."""

import os
import warnings

# ONNX Runtime reads this once, on import; its Python switch comes too late.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Which of FFmpeg's options apply is known only once a source has been opened.
warnings.filterwarnings("ignore", "The demuxer did not use these options")
