"""The base of our trainers, which divides each batch among processes, cores and micro-batches."""

import logging
import math
import random
from concurrent.futures import Executor
from contextlib import ExitStack, nullcontext
from functools import reduce
from itertools import count, islice
from typing import Any

import torch
from accelerate.utils.memory import clear_device_cache
from torch.nn import Module
from torch.utils.data import DataLoader
from transformers import Trainer

from pst_hf.errors import PSTError
from pst_hf.inference.torch_backend import is_out_of_memory, window_tokenizer
from pst_hf.models import fast_paths
from pst_hf.training.collator import Example, PackingCollator, even_shares
from pst_hf.utils.host import keeping_random_state

logger = logging.getLogger(__name__)

Row = dict[str, Any]

# With fewer rows, a worker spends its time on reading the weights and writing their gradients.
MIN_ROWS_FOR_A_WORKER = 8


class PackedTrainer(Trainer):
    """A `Trainer` whose step does not depend on how it is divided.

    Every process draws the same `total_batch_size` rows, takes its share, and packs that into micro-batches. A lone
    process on a CPU divides the rows among its cores in the same way. The loss is a weighted sum divided by the number
    of rows in the whole batch. All randomness in a step derives from the seed and the step's number, so a resumed run
    repeats an unbroken one.

    Args:
        total_batch_size: Rows for each optimiser step. By default, what `args` amounts to.
        head_learning_rate: For the parameters outside the encoder. By default, `args.learning_rate`.
        micro_batch_tokens: Positions in one forward pass. It is halved whenever the device runs out of memory.

    Other arguments are `Trainer`'s. `processing_class` must be the model's fast tokenizer.
    """

    train_dataset: Any
    optimizer: torch.optim.Optimizer | None

    def __init__(
        self,
        *args: Any,
        total_batch_size: int | None = None,
        head_learning_rate: float | None = None,
        micro_batch_tokens: int | None = None,
        **kwargs: Any,
    ) -> None:
        with keeping_random_state():
            super().__init__(*args, **kwargs)
        if self.args.gradient_accumulation_steps != 1:
            raise PSTError("set total_batch_size instead of gradient_accumulation_steps: batches are divided for you.")
        if self.args.eval_strategy != "no":
            raise PSTError("eval_strategy is not supported: score the trained model with Extractor.from_model.")
        self.args._n_gpu = min(self.args.n_gpu, 1)  # DataParallel would scatter the rows from their masks
        self.model_accepts_loss_kwargs = False
        # Without this, BERT's checkpoints would be saved under its old names, which a resumed run would skip.
        self.model.__dict__.pop("_weight_conversions", None)
        self.window_tokenizer = window_tokenizer(self.processing_class, self.model.config)
        self.data_collator = PackingCollator(
            self.model.config, self.window_tokenizer.pad_id, rounds_shapes=self.args.device.type == "mps"
        )
        self.total_batch_size = total_batch_size or self.args.per_device_train_batch_size * self.args.world_size
        self.head_learning_rate = self.args.learning_rate if head_learning_rate is None else head_learning_rate
        self.micro_batch_tokens = micro_batch_tokens or (1024 if self.args.device.type == "cpu" else 16384)
        self._synchronising = False
        self._optimizer_holds_rows = False
        self._workers = 1
        self._pool: Executor | None = None

    def make_examples(self, rows: list[Row], rng: random.Random) -> list[Example]:
        """Return what the model reads for these rows of the data set in this step."""
        raise NotImplementedError

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def used_token_ids(self) -> set[int] | None:
        """Return every id whose embedding can get a gradient, or None for all."""
        return None

    def train(self, *args: Any, **kwargs: Any) -> Any:
        with keeping_random_state(), ExitStack() as stack:
            if self._optimizer_holds_rows:  # from an earlier call, whose subset of embeddings is gone
                self.optimizer = None
            # An optimizer that the caller has made holds the whole table of embeddings.
            if self.optimizer is None and self.args.weight_decay == 0 and (used := self.used_token_ids()):
                stack.enter_context(fast_paths.only_used_embeddings(self.model, used))
                self._optimizer_holds_rows = True
            stack.enter_context(fast_paths.attention_for_training(self.model, self.args.device))
            if self.args.world_size == 1 and not self.args.gradient_checkpointing and not self.args.torch_compile:
                most = self.total_batch_size // MIN_ROWS_FOR_A_WORKER
                self._workers = fast_paths.count_workers(self.model, torch.get_num_threads(), most)
                self._pool = stack.enter_context(fast_paths.worker_pool(self._workers))
                stack.callback(setattr, self, "_pool", None)
            return super().train(*args, **kwargs)

    def get_train_dataloader(self) -> DataLoader:
        """Draw the whole training as one pass, so that every batch is full and epochs may be fractional."""
        rows = list(self.train_dataset)
        if not rows:
            raise PSTError("there is nothing to train on: the data set is empty.")
        size = min(self.total_batch_size, len(rows))
        if self.args.max_steps <= 0:
            self.args.max_steps = math.ceil(self.args.num_train_epochs * len(rows) / size)
        rng = random.Random(self.args.seed)
        order = (index for _epoch in count() for index in rng.sample(range(len(rows)), len(rows)))
        batches = [list(islice(order, size)) for _ in range(self.args.max_steps)]
        return DataLoader(rows, batch_sampler=batches, collate_fn=lambda batch: {"rows": batch})  # type: ignore[arg-type]

    def create_optimizer(self, model: Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            decayed = set(self.get_decay_parameter_names(self.model))
            groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
            for name, parameter in self.model.named_parameters():
                in_encoder = name.startswith(f"{self.model.base_model_prefix}.")
                rate = self.args.learning_rate if in_encoder else self.head_learning_rate
                groups.setdefault((rate, self.args.weight_decay if name in decayed else 0.0), []).append(parameter)
            optimizer_class, settings = self.get_optimizer_cls_and_kwargs(self.args, self.model)
            self.optimizer = optimizer_class(
                [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()],
                **settings,
            )
        return self.optimizer

    def compute_loss(self, model: Module, inputs: dict[str, Any], return_outputs: bool = False, **_: Any) -> Any:
        """Sum the tokens' weighted losses in one micro-batch."""
        outputs = model(**{name: value for name, value in inputs.items() if name not in ("labels", "weights")})
        loss = (self.token_losses(outputs.logits.float(), inputs["labels"]) * inputs["weights"]).sum()
        return (loss, outputs) if return_outputs else loss

    def training_step(self, model: Module, inputs: dict[str, Any], *_: Any) -> torch.Tensor:
        if not model.training or not self.model.training:
            model.train()
        rng = random.Random(f"{self.args.seed}:{self.state.global_step}")
        examples = sorted(self.make_examples(inputs["rows"], rng), key=lambda example: len(example["input_ids"]))
        share = examples[self.args.process_index :: self.args.world_size]
        if not share:  # it must still join the others' all-reduce
            share = [{**examples[0], "weights": [0.0] * len(examples[0]["weights"])}]
        # DDP averages over the processes, where we want their sum.
        scale = self.args.world_size / len(inputs["rows"])
        loss = self._backward_within_memory(model, share, scale, rng.getrandbits(48) + self.args.process_index)
        if not torch.isfinite(loss):
            raise PSTError(
                f"the loss became {loss.item()} at step {self.state.global_step + 1}. Lower --learning_rate (it is "
                f"{self.args.learning_rate:g}) and --head_learning_rate ({self.head_learning_rate:g}), or set "
                "--bf16 false, and start again with --overwrite_output_dir."
            )
        return loss

    def _backward_within_memory(self, model: Module, examples: list[Example], scale: float, seed: int) -> torch.Tensor:
        while True:
            micro_batches = self.data_collator.micro_batches(examples, self.micro_batch_tokens)
            try:
                if self._pool and len(shares := even_shares(examples, self._workers)) > 1:
                    return self._backward_side_by_side(model, self._pool, shares, scale, seed)
                return self._backward(model, micro_batches, scale, seed)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(micro_batches) == len(examples) or self._synchronising:
                    raise PSTError(
                        "the device ran out of memory. Choose a smaller encoder, set a small micro_batch_tokens, or "
                        "pass --use_cpu."
                    ) from error
            model.zero_grad()
            clear_device_cache(garbage_collection=True)
            tokens = sum(len(example["input_ids"]) for example in examples)
            self.micro_batch_tokens = max(1, min(self.micro_batch_tokens, tokens) // 2)
            logger.warning(f"Out of memory: going on with micro-batches of {self.micro_batch_tokens} tokens.")

    def _backward(self, model: Module, micro_batches: list[list[Example]], scale: float, seed: int) -> torch.Tensor:
        torch.manual_seed(seed)
        dropout = fast_paths.FastDropout(seed) if self.args.device.type == "cpu" else nullcontext()
        total = torch.zeros((), device=self.args.device)
        for examples in micro_batches:
            is_last = examples is micro_batches[-1]
            with nullcontext() if is_last else self.accelerator.no_sync(model):
                with dropout:
                    loss = self._loss(model, examples) * scale
                # Once gradients are on their way to the other processes, the step cannot be tried again.
                self._synchronising = is_last and self.args.world_size > 1
                self.accelerator.backward(loss)
                self._synchronising = False
            total += loss.detach()
        return total

    def _backward_side_by_side(
        self, model: Module, pool: Executor, shares: list[list[Example]], scale: float, seed: int
    ) -> torch.Tensor:
        weights = [each for each in model.parameters() if each.requires_grad]

        def work(number: int, share: list[Example]) -> list[Any]:
            dropout, totals = fast_paths.FastDropout(seed + number), None
            for examples in self.data_collator.micro_batches(share, self.micro_batch_tokens):
                with dropout:
                    loss = self._loss(model, examples) * scale
                found = [loss.detach(), *torch.autograd.grad(loss, weights, allow_unused=True)]
                totals = _added(totals, found) if totals else found
            return totals or []

        # The sum is in a fixed order, whichever worker is done first, so that its rounding repeats.
        loss, *gradients = reduce(_added, pool.map(work, count(), shares))
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = None if gradient is None else gradient.contiguous()
        return loss

    def _loss(self, model: Module, examples: list[Example]) -> torch.Tensor:
        return self.compute_loss(model, self._prepare_inputs(self.data_collator(examples)))


def _added(totals: list[Any], parts: list[Any]) -> list[Any]:
    """Add tensors to others in place. None stands for a weight that the loss does not depend on."""
    return [total if total is None else total.add_(part) for total, part in zip(totals, parts, strict=True)]
