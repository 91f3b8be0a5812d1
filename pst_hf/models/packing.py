"""Several sentences to a row, each blind to the others, so that time goes on tokens instead of padding."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import PretrainedConfig

from pst_hf.models.loading import first_position

# The architectures whose packed logits the tests compare with their plain ones.
PACKABLE = frozenset({"bert", "distilbert", "electra", "modernbert", "roberta", "xlm-roberta"})


def pack(lengths: Sequence[int]) -> list[list[int]]:
    """Pack indices into rows, by first fit decreasing, at the width that leaves the least padding.

    Rows stay about as narrow as the longest sentence, because attention costs the square of the width.
    """
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    longest = lengths[order[0]]
    layouts = [_first_fit(order, lengths, width) for width in range(longest, longest + 24, 2)]
    return min(layouts, key=lambda rows: len(rows) * max(sum(lengths[index] for index in row) for row in rows))


def _first_fit(order: Sequence[int], lengths: Sequence[int], width: int) -> list[list[int]]:
    rows: list[list[int]] = []
    free: list[int] = []
    for index in order:
        row = next((row for row, space in enumerate(free) if space >= lengths[index]), len(rows))
        if row == len(rows):
            rows.append([])
            free.append(width)
        rows[row].append(index)
        free[row] -= lengths[index]
    return rows


def rounded_up(size: int) -> int:
    """Round up to the next of 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on."""
    step = 1 << max(0, size.bit_length() - 2)
    return -(-size // step) * step


def packed_inputs(config: PretrainedConfig, rows: Sequence[Sequence[int]], width: int) -> dict[str, Any]:
    """Build `position_ids` and `attention_mask` for rows of sentences of these lengths, padded to `width`."""
    sentences = torch.full((len(rows), width), -1)
    positions = torch.zeros((len(rows), width), dtype=torch.long)
    for index, row in enumerate(rows):
        sentences[index, : sum(row)] = torch.repeat_interleave(torch.tensor(row))
        positions[index, : sum(row)] = torch.cat([torch.arange(length) for length in row])
    visible = sentences[:, :, None] == sentences[:, None, :]
    mask: Any = _additive(visible)
    if config.model_type == "modernbert":
        near = (positions[:, :, None] - positions[:, None, :]).abs() <= config.local_attention // 2
        mask = {"full_attention": mask, "sliding_attention": _additive(visible & near)}
    return {"position_ids": positions + first_position(config), "attention_mask": mask}


def _additive(visible: torch.Tensor) -> torch.Tensor:
    """Convert to the one form of mask that both eager attention and SDPA read rightly."""
    return torch.where(visible, 0.0, torch.finfo(torch.float32).min)[:, None]
