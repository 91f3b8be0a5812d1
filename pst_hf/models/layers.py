"""Cutting and freezing an encoder's lowest layers. A model whose layers are shared, as ALBERT's are, stays whole."""

from torch import nn
from transformers import PreTrainedModel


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
    depth = model.config.num_hidden_layers
    return next((each for each in model.modules() if isinstance(each, nn.ModuleList) and len(each) == depth), None)
