"""Changing a model's layers: cutting or freezing the lowest ones, and carrying the head over to other tags."""

from collections.abc import Sequence

import torch
from torch import nn
from transformers import PreTrainedModel

from pst_hf.text.tags import TagScheme, tags_among


def can_be_cut(model: PreTrainedModel) -> bool:
    return hasattr(model.config, "num_hidden_layers") and _stack(model) is not None


def keep_lowest(model: PreTrainedModel, count: int) -> None:
    if stack := _stack(model):
        del stack[count:]
        model.config.num_hidden_layers = len(stack)
        if getattr(model.config, "layer_types", None):
            model.config.layer_types = model.config.layer_types[:count]


def freeze_lowest(model: PreTrainedModel, count: int) -> None:
    """Stop training the embeddings and this many layers."""
    if stack := _stack(model):
        for part in (getattr(model.base_model, "embeddings", model.get_input_embeddings()), *stack[:count]):
            part.requires_grad_(False)


def _stack(model: PreTrainedModel) -> nn.ModuleList | None:
    """Find the encoder's layers. A model that shares one layer, as ALBERT does, has no stack and stays whole."""
    depth = model.config.num_hidden_layers
    return next((each for each in model.modules() if isinstance(each, nn.ModuleList) and len(each) == depth), None)


def carry_head_over(model: PreTrainedModel, tags: Sequence[str], polarities: Sequence[str]) -> None:
    """Give the model these tags. Each starts as the mean of the old tags that have its prefix and its polarity.

    The biases are shifted so that a token is about as likely to be in a term as it was. Outputs for clauses are
    dropped, since no run's labels would keep them true.
    """
    config, head = model.config, model.classifier
    outputs = [config.id2label[index] for index in range(config.num_labels)]
    old = TagScheme(tags_among(outputs), getattr(config, "polarities", ()))
    new = TagScheme(tags, polarities)
    same_prefix = torch.tensor([[ours[0] == theirs[0] for theirs in old.names] for ours in new.names])
    same_polarity = [[ours in ("", theirs) for theirs in old.tag_polarities] for ours in new.tag_polarities]
    sources = (same_prefix & torch.tensor(same_polarity)).to(head.weight)
    shares = sources / sources.sum(dim=1, keepdim=True)
    copies = (sources / sources.sum(dim=0).clamp(min=1)).sum(dim=1)
    head.weight = nn.Parameter((shares @ head.weight[: len(old.names)]).detach())
    head.bias = nn.Parameter((shares @ head.bias[: len(old.names)] + copies.log()).detach())
    config.id2label, config.label2id = dict(enumerate(tags)), {tag: index for index, tag in enumerate(tags)}
    head.out_features = model.num_labels = len(tags)
    vars(config).pop("polarities", None)
    if polarities:
        config.polarities = list(polarities)
