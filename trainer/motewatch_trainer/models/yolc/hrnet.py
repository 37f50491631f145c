"""HRNet, from timm."""

import os
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import timm

from motewatch_trainer.training.settings import Scale

ARCHITECTURES: dict[Scale, str] = {
    "n": "hrnet_w18_small",
    "s": "hrnet_w18_small_v2",
    "m": "hrnet_w18",
    "l": "hrnet_w32",
    "x": "hrnet_w48",
}


def hrnet(name: str, pretrained: bool = False) -> Any:
    """It gives its four branches, at strides 4 to 32. Only `pretrained` uses the network."""
    return timm.create_model(name, pretrained, features_only=True, feature_location="", out_indices=(1, 2, 3, 4))
