"""Choosing how attention is computed on each kind of device."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedModel


def without_cudnn_attention(device: torch.device) -> AbstractContextManager[Any]:
    """Keep attention from cuDNN, which recent NVIDIA cards prefer and which plans anew for each of our many shapes."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(others) if device.type == "cuda" else nullcontext()


@contextmanager
def attention_for_training(model: PreTrainedModel, device: torch.device) -> Iterator[None]:
    """Use eager attention where SDPA does not suit dropout.

    A CPU has no fused kernel with dropout, and SDPA would hide its dropout from `FastDropout`. On Apple's MPS, SDPA
    with dropout raises an error where no input needs a gradient, as in a teacher's frozen layers.
    """
    before = model.config._attn_implementation
    if device.type in ("cpu", "mps"):
        model.set_attn_implementation("eager")
    try:
        with without_cudnn_attention(device):
            yield
    finally:
        model.set_attn_implementation(before)
