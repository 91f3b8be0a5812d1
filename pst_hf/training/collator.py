"""Training examples as tensors: several to a row, each blind to the others, so that no time goes on padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import torch
from transformers import PretrainedConfig

from pst_hf.inference.backends import batches_by_length
from pst_hf.models.fast_paths import PACKABLE
from pst_hf.models.loading import first_position

# If one worker's share is smaller than this, its core would idle, so all cores share each operation instead.
LEAST_SHARE_OF_LARGEST = 0.7


class Example(TypedDict):
    """One sequence as the encoder reads it, with a label (or a list) and a weight in the loss for each token."""

    input_ids: list[int]
    token_type_ids: NotRequired[list[int]]
    labels: list[Any]
    weights: list[float]


@dataclass
class PackingCollator:
    """Packs examples into rows where the architecture allows it, and pads examples of like length elsewhere."""

    config: PretrainedConfig
    pad_id: int
    # For Apple's MPS, which compiles a graph for every tensor shape and keeps them all.
    rounds_shapes: bool = False

    @property
    def packs(self) -> bool:
        return self.config.model_type in PACKABLE

    def micro_batches(self, examples: Sequence[Example], max_tokens: int) -> list[list[Example]]:
        """Divide examples into groups of about `max_tokens` positions at most."""
        lengths = [len(example["input_ids"]) for example in examples]
        if not self.packs:
            groups = list(batches_by_length(lengths, max_tokens, max_padding=0.25))
        else:
            # Equal shares, of like length, so that one long sentence does not widen every row.
            share = sum(lengths) / max(1, -(-sum(lengths) // max_tokens))
            by_share: dict[int, list[int]] = {}
            before = 0
            for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
                by_share.setdefault(int(before / share), []).append(index)
                before += lengths[index]
            groups = list(by_share.values())
        return [[examples[index] for index in group] for group in groups]

    def __call__(self, examples: Sequence[Any]) -> dict[str, Any]:
        lengths = [len(example["input_ids"]) for example in examples]
        rows = pack(lengths) if self.packs else [[index] for index in range(len(examples))]
        width = max(sum(lengths[index] for index in row) for row in rows)
        if self.rounds_shapes:
            # Added rows repeat the shortest example with weight 0, since a row of only padding has no attention.
            shortest = examples[lengths.index(min(lengths))]
            rows += [[len(examples)]] * (rounded_up(len(rows)) - len(rows))
            examples = [*examples, {**shortest, "weights": [0.0] * min(lengths)}]
            lengths, width = [*lengths, min(lengths)], rounded_up(width)
        row_lengths = [[lengths[index] for index in row] for row in rows]
        real = torch.arange(width) < torch.tensor([sum(row) for row in row_lengths])[:, None]
        batch: dict[str, Any] = (
            packed_inputs(self.config, row_lengths, width) if self.packs else {"attention_mask": real.long()}
        )
        for name in examples[0]:
            values = torch.tensor([value for row in rows for index in row for value in examples[index][name]])
            batch[name] = values.new_full((*real.shape, *values.shape[1:]), self.pad_id if name == "input_ids" else 0)
            batch[name][real] = values
        return batch


def even_shares(examples: Sequence[Example], workers: int) -> list[list[Example]]:
    """Deal examples out so that workers get about as many tokens, or return them as one share where that fails."""
    shares: list[list[Example]] = [[] for _ in range(workers)]
    tokens = [0] * workers
    for example in sorted(examples, key=lambda example: -len(example["input_ids"])):
        lightest = tokens.index(min(tokens))
        shares[lightest].append(example)
        tokens[lightest] += len(example["input_ids"])
    return shares if min(tokens) >= LEAST_SHARE_OF_LARGEST * max(tokens) else [list(examples)]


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
