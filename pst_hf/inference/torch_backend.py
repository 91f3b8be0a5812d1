"""Logits from a torch model."""

from contextlib import nullcontext

import numpy as np
import torch
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from pst_hf.inference.backends import Inputs
from pst_hf.inference.windows import WindowTokenizer
from pst_hf.models.fast_paths import OneDnnLinear, count_workers, prefers_onednn, without_cudnn_attention, worker_pool
from pst_hf.models.loading import weights_digest

# oneDNN prepares a kernel for each new shape, which on a smaller batch costs more than it saves.
MIN_ONEDNN_TOKENS = 128
# With fewer, workers would mostly wait for the one with the last batch.
MIN_BATCHES_FOR_A_WORKER = 3


class TorchBackend:
    """Runs a model in float32, so that a score measured in training is the score that the model's users get."""

    max_padding = 0.1
    parallel_batches = 1  # one call takes all of torch's threads

    def __init__(self, model: PreTrainedModel, num_threads: int | None = None) -> None:
        self.model = model.eval()
        self._num_threads = num_threads
        # A CPU is fastest while the activations fit its cache.
        self.batch_tokens = 1024 if model.device.type == "cpu" else 16384

    @property
    def fingerprint(self) -> str:
        return f"torch:{weights_digest(self.model)}"

    def __call__(self, batches: list[Inputs]) -> list[np.ndarray]:
        threads = self._num_threads or torch.get_num_threads()
        workers = count_workers(self.model, threads, len(batches) // MIN_BATCHES_FOR_A_WORKER)
        if workers == 1 and threads == torch.get_num_threads():
            return list(map(self._logits, batches))
        with worker_pool(workers, threads) as pool:
            return list(pool.map(self._logits, batches))

    @torch.inference_mode()
    def _logits(self, inputs: Inputs) -> np.ndarray:
        """Run one batch, or its two halves if the device runs out of memory."""
        try:
            tensors = {name: torch.from_numpy(array).to(self.model.device) for name, array in inputs.items()}
            is_large = self.model.device.type == "cpu" and inputs["input_ids"].size >= MIN_ONEDNN_TOKENS
            linear = OneDnnLinear() if is_large and prefers_onednn() else nullcontext()
            with linear, without_cudnn_attention(self.model.device):
                logits = self.model(**tensors).logits.float().cpu().numpy()
            return logits if logits.ndim == 3 else logits[:, None]  # a sequence classifier has one position
        except RuntimeError as error:
            if not is_out_of_memory(error) or len(inputs["input_ids"]) == 1:
                raise
        self.batch_tokens = min(self.batch_tokens, inputs["input_ids"].size // 2)
        halves = np.array_split(np.arange(len(inputs["input_ids"])), 2)
        return np.concatenate([self._logits({name: array[half] for name, array in inputs.items()}) for half in halves])


def is_out_of_memory(error: RuntimeError) -> bool:
    """Tell whether a device ran out of memory. Only CUDA has an exception class for that."""
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError) or any(phrase in str(error) for phrase in phrases)


def window_tokenizer(tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig | None = None) -> WindowTokenizer:
    max_length = min(tokenizer.model_max_length, 512)
    return WindowTokenizer(tokenizer.backend_tokenizer, max_length, tokenizer.pad_token_id or 0, config)
