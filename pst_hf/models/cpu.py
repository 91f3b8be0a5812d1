"""What this CPU is good at, and how to get that out of torch."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def _capabilities() -> dict[str, Any]:
    """Return what torch knows of the CPU. An older torch tells nothing, and gets none of the paths below."""
    return dict(getattr(torch.cpu, "get_capabilities", dict)())


def has_bf16() -> bool:
    return bool(_capabilities().get("avx512_bf16"))


def fastest_linear(device: torch.device) -> AbstractContextManager[Any]:
    """Use oneDNN where MKL, torch's choice, leaves AVX-512 unused: on AMD. No timing decides, so results repeat."""
    cpu = _capabilities()
    wanted = device.type == "cpu" and cpu.get("avx512_f") and "AMD" in cpu["cpu_name"]
    return OneDnnLinear() if wanted and onednn_works() else nullcontext()


@cache
def onednn_works() -> bool:
    """Try the oneDNN call once. It is private to torch, so a release may lack or change it."""
    x, weight, bias = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(4, 3), torch.ones(4)
    try:
        return torch.allclose(_linear(x, weight, bias), functional.linear(x, weight, bias))
    except (AttributeError, RuntimeError, TypeError):
        return False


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
