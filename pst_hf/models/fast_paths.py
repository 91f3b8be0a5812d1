"""Ways to run a model faster on each kind of device. docs/performance.md says what they gain."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

# The architectures whose packed logits the tests compare with their plain ones.
PACKABLE = frozenset({"bert", "distilbert", "electra", "modernbert", "roberta", "xlm-roberta"})
# Python runs one thread at a time between operators, so more workers would wait for each other.
MAX_WORKERS = 4


def _capabilities() -> dict[str, Any]:
    """Return what torch knows of the CPU. An older torch tells nothing."""
    return dict(getattr(torch.cpu, "get_capabilities", dict)())


def has_bf16() -> bool:
    return bool(_capabilities().get("avx512_bf16"))


@cache
def prefers_onednn() -> bool:
    """Tell whether this is AMD's AVX-512, where MKL has half of oneDNN's speed, and torch has its private call."""
    cpu = _capabilities()
    return bool(cpu.get("avx512_f")) and "AMD" in cpu["cpu_name"] and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class OneDnnLinear(TorchFunctionMode):
    """Sends float32 linear layers to oneDNN, where bf16 ones go by themselves. It keeps no gradients."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is functional.linear and len(args) == 3 and args[0].dtype == torch.float32:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


def count_workers(model: PreTrainedModel, threads: int, most: int = MAX_WORKERS) -> int:
    """Return how many workers can run the model side by side, each with an equal share of the threads."""
    # Another architecture may keep state in a forward pass, or draw from torch's one generator.
    if model.device.type != "cpu" or model.config.model_type not in PACKABLE:
        return 1
    return max(count for count in range(1, max(1, min(most, MAX_WORKERS)) + 1) if threads % count == 0)


@contextmanager
def worker_pool(workers: int, threads: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Divide torch's threads, or so many, among workers. A batch for each beats threads that share every operator."""
    before = torch.get_num_threads()

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call resets its count
        torch.set_num_threads((threads or before) // workers)

    try:
        with ThreadPoolExecutor(workers, initializer=take_share) as pool:
            yield pool
    finally:
        torch.set_num_threads(before)  # the last count that any thread sets is the one that new threads get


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


class FastDropout(TorchFunctionMode):
    """Dropout from 16 random bits an element. On a CPU, torch draws its masks slowly and on one thread."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._bits = np.random.SFC64(seed)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is functional.dropout:
            func = self._dropout
        return func(*args, **(kwargs or {}))

    def _dropout(self, x: torch.Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> torch.Tensor:
        if not training or not 0 < p < 1 or x.device.type != "cpu":
            return functional.dropout(x, p, training, inplace)
        draws = self._bits.random_raw(x.numel() // 4 + 1).view(np.uint16)[: x.numel()]
        mask = np.multiply(draws >= round(p * 2**16), np.float32(1 / (1 - p)), dtype=np.float32)
        return x * torch.from_numpy(mask).view(x.shape).to(x.dtype)


class _UsedRows(nn.Module):
    """The rows of an embedding table that some data uses, behind the table's own ids. It saves as the whole table."""

    row_of_id: torch.Tensor

    def __init__(self, table: nn.Embedding, ids: torch.Tensor) -> None:
        super().__init__()
        self._table, self._ids = table.weight.detach(), ids
        self.weight = nn.Parameter(self._table[ids], requires_grad=table.weight.requires_grad)
        # Any other id points past the end, so that it fails instead of reading a wrong row.
        row_of_id = torch.full((table.num_embeddings,), len(ids), device=ids.device)
        row_of_id[ids] = torch.arange(len(ids), device=ids.device)
        self.register_buffer("row_of_id", row_of_id, persistent=False)
        self.padding_idx = None if table.padding_idx is None else int(row_of_id[table.padding_idx])

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        return functional.embedding(self.row_of_id[input_ids], self.weight, self.padding_idx)

    def write_back(self) -> torch.Tensor:
        self._table[self._ids] = self.weight.detach()
        return self._table

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination[f"{prefix}weight"] = self.write_back()

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
        self._table.copy_(state_dict[f"{prefix}weight"])
        self.weight.data.copy_(self._table[self._ids])


@contextmanager
def only_used_embeddings(model: PreTrainedModel, used_ids: Collection[int]) -> Iterator[None]:
    """Train only these rows of the word embeddings, which are half of a small encoder's parameters.

    Without weight decay, Adam never moves a row whose gradient is always zero, so the result is the same.
    """
    table = model.get_input_embeddings()
    ids = torch.tensor(sorted({*used_ids, table.padding_idx or 0}), device=table.weight.device)
    rows = _UsedRows(table, ids)
    model.set_input_embeddings(rows)
    try:
        yield
    finally:
        rows.write_back()
        model.set_input_embeddings(table)
