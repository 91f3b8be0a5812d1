"""A BiLSTM tagger over word vectors. A copy of this file is saved with the model, so it must not import pst_hf."""

from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from transformers import PretrainedConfig, PreTrainedModel  # the spelling that transformers 4 knows too
from transformers.modeling_outputs import TokenClassifierOutput


class BiLSTMConfig(PretrainedConfig):
    model_type = "pst-bilstm"

    def __init__(
        self,
        vocab_size: int = 4,
        embedding_size: int = 300,
        hidden_size: int = 300,
        dropout: float = 0.5,
        pad_token_id: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.embedding_size = embedding_size
        self.hidden_size = hidden_size
        self.dropout = dropout
        self.pad_token_id = pad_token_id


class BiLSTM(nn.Module):
    def __init__(self, config: BiLSTMConfig) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(config.vocab_size, config.embedding_size, config.pad_token_id)
        self.lstm = nn.LSTM(config.embedding_size, config.hidden_size, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, input_ids: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        vectors = self.dropout(self.embeddings(input_ids))
        packed = pack_padded_sequence(vectors, lengths.cpu(), batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True, total_length=input_ids.shape[1])
        real = torch.arange(input_ids.shape[1], device=lengths.device) < lengths[:, None]
        # As in BERT, [CLS] stands for the whole text. Its own forward state would have read nothing.
        whole = states.masked_fill(~real[..., None], -1).amax(dim=1, keepdim=True)
        return self.dropout(torch.cat([whole, states[:, 1:]], dim=1))


class BiLSTMForTokenClassification(PreTrainedModel):
    config_class = BiLSTMConfig
    base_model_prefix = "bilstm"

    def __init__(self, config: BiLSTMConfig) -> None:
        super().__init__(config)
        self.bilstm = BiLSTM(config)
        self.classifier = nn.Linear(2 * config.hidden_size, config.num_labels)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.bilstm.embeddings

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        self.bilstm.embeddings = value

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        **_: Any,
    ) -> TokenClassifierOutput:
        """Compute the logits, and the loss if there are labels. Padding must be on the right."""
        lengths = (torch.ones_like(input_ids) if attention_mask is None else attention_mask).sum(dim=1)
        logits = self.classifier(self.bilstm(input_ids, lengths))
        loss = None if labels is None else nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
        return TokenClassifierOutput(loss=loss, logits=logits)
