"""What this CPU is good at, and how to get that out of torch."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def has_bf16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def fastest_linear(device: torch.device) -> AbstractContextManager[Any]:
    """Use oneDNN where MKL, torch's choice, leaves AVX-512 unused: on AMD. No timing decides, so results repeat."""
    cpu = torch.cpu.get_capabilities()
    wanted = device.type == "cpu" and cpu.get("avx512_f") and "AMD" in cpu["cpu_name"]
    return OneDnnLinear() if wanted and torch.backends.mkldnn.is_available() else nullcontext()


class OneDnnLinear(TorchFunctionMode):
    """Sends float32 linear layers to oneDNN, where bf16 ones go by themselves."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        is_ours = func is functional.linear and len(args) == 3 and not torch.is_autocast_enabled("cpu")
        if is_ours and args[0].dtype == torch.float32 and args[0].numel():
            func = _Linear.apply
        return func(*args, **(kwargs or {}))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        context.save_for_backward(x, weight)
        return _linear(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (x, weight), (for_x, for_weight, for_bias) = context.saved_tensors, context.needs_input_grad
        rows = gradient.flatten(0, -2)
        return (
            _linear(gradient, weight.T) if for_x else None,
            _linear(rows.T, x.flatten(0, -2).T) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def _linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
