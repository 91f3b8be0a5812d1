"""Savings in a training step that leave its mathematics alone."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel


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
