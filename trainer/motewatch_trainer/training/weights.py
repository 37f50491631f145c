"""A network's weights on disk, without pickles."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from motewatch_trainer.errors import TrainingError

FORMAT_VERSION = 1


def save_weights(network: nn.Module, path: Path) -> None:
    """Kernels go in half precision, which is ample to train on from and halves what the wheel carries."""
    tensors = {
        name: (value.half() if value.ndim > 1 else value).contiguous() for name, value in network.state_dict().items()
    }
    path.write_bytes(save(tensors, metadata={"format_version": str(FORMAT_VERSION)}))


def load_weights(network: nn.Module, path: Path) -> None:
    try:
        with safe_open(path, "pt") as file:
            version = (file.metadata() or {}).get("format_version")
        if version != str(FORMAT_VERSION):
            raise TrainingError(f"{path}: weights format {version} is not one that this release reads.")
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError):
        raise TrainingError(f"{path}: not a readable weights file. Give a run's weights.safetensors.") from None
    except RuntimeError:
        raise TrainingError(f"{path}: these weights are for another variant or scale.") from None
