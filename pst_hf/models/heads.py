"""Carrying what a tagger's head has learnt over to other tags."""

from collections.abc import Sequence

import torch
from transformers import PreTrainedModel

from pst_hf.text.tags import TagScheme, tags_among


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
    head.weight = torch.nn.Parameter((shares @ head.weight[: len(old.names)]).detach())
    head.bias = torch.nn.Parameter((shares @ head.bias[: len(old.names)] + copies.log()).detach())
    config.id2label, config.label2id = dict(enumerate(tags)), {tag: index for index, tag in enumerate(tags)}
    head.out_features = model.num_labels = len(tags)
    vars(config).pop("polarities", None)
    if polarities:
        config.polarities = list(polarities)
