"""Training a tagger whose tags have polarities."""

from typing import Any

import numpy as np
import torch

from pst_hf.text.spans import Span, word_spans
from pst_hf.text.tags import TagScheme, carry_over, word_of_each_token
from pst_hf.training.base import Row
from pst_hf.training.tagger import TaggerTrainer

# Words outside terms are ten times as many as those inside, and their polarity matters only as practice.
OUTSIDE_WEIGHT = 0.1


class SentimentTrainer(TaggerTrainer):
    """Trains boundaries and polarities by separate losses on the same outputs, so that a row may teach only one.

    The boundaries' loss is over the tags summed across polarities. The polarity's is over its probability given that
    the token is in a term, which every token has. A row has `text` and any of:

    - `terms`, each with or without a `polarity`;
    - a teacher's `probabilities` in their place, whose polarities count only if `trusts_teachers`;
    - `positive_probability`: for each word, that of positive against negative. It is learnt wherever the row has no
      other polarity, and says nothing about `neutral`.

    Other arguments are `TaggerTrainer`'s. The model's config lists its `polarities`.
    """

    def __init__(self, *args: Any, trusts_teachers: bool = True, **kwargs: Any) -> None:
        self.trusts_teachers = trusts_teachers
        super().__init__(*args, **kwargs)

    def record_labels(self, record: Row, offsets: list[Span]) -> list[Any]:
        """Return for each token the weights of the plain tags, of the polarities, and of negative against positive."""
        scheme, words = self.scheme, word_spans(record["text"])
        plain = np.zeros((len(offsets), len(scheme.plain_names)))
        polarity = np.zeros((len(offsets), len(scheme.polarities)))
        if record.get("probabilities") is not None:
            tags = carry_over(np.reshape(record["probabilities"], (-1, len(scheme.names))), words, offsets)
            plain, polarity = tags @ scheme.to_plain, tags @ scheme.to_polarity * self.trusts_teachers
        elif record.get("terms") is not None:
            plain = np.eye(plain.shape[1])[TagScheme(scheme.plain_names).encode(record["terms"], offsets)]
            known = [term for term in record["terms"] if term.get("polarity") in scheme.polarities]
            polarity = scheme.to_polarity[scheme.encode(known, offsets)]
        sides = np.zeros((len(offsets), 2))
        if record.get("positive_probability"):
            positive = np.array(record["positive_probability"])[word_of_each_token(words, offsets)]
            inside = plain[:, 1:].sum(axis=1)
            weight = (inside - polarity.sum(axis=1) + OUTSIDE_WEIGHT * (1 - inside)).clip(0)
            sides = np.stack([1 - positive, positive], axis=1) * weight[:, None]
        return np.concatenate([plain, polarity, sides], axis=1).astype(np.float32).tolist()

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        def pooled(groups: np.ndarray) -> torch.Tensor:
            mask = torch.from_numpy(groups).to(logits).log()
            return (logits[..., None] + mask).logsumexp(dim=-2)

        plain, polarity = pooled(self.scheme.to_plain), pooled(self.scheme.to_polarity)
        sides = polarity[..., [0, -1]]  # negative comes first, and positive last
        return -(torch.cat([each.log_softmax(dim=-1) for each in (plain, polarity, sides)], dim=-1) * labels).sum(-1)
