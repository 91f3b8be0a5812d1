"""A rough forecast of a run's time: the sum of its method's stages, at the speed of a second of prediction."""

from collections.abc import Callable
from functools import cache
from statistics import fmean

from pst_hf.data.files.table import counted
from pst_hf.data.starter import read_corpus
from pst_hf.methods.base import Method, Sizes
from pst_hf.methods.starter import is_cached
from pst_hf.run.data import RunData
from pst_hf.run.encoders import Encoder
from pst_hf.training.arguments import uses_bf16
from pst_hf.utils import distributed

# Training on a token costs this many predictions of it in the same precision. Fitted to whole runs on a CPU.
TRAINING_COST = 3.3
QUESTION_TOKENS = 14


class Forecast:
    def __init__(self, data: RunData, load: Callable[[str], Encoder], use_cpu: bool) -> None:
        self._data, self._load, self.device = data, load, distributed.device(use_cpu)
        labelled, starter = ([record["text"] for record in each] for each in (data.train or data.test, read_corpus()))
        texts = {"labelled": labelled, "pool": data.pool[:500], "starter": starter[::10]}
        self._row_lengths = cache(lambda encoder, reads: load(encoder).row_lengths(texts[reads]) or [1])

    def sizes(self, encoder: str) -> Sizes:
        data, rows = self._data, len(self._row_lengths(encoder, "labelled")) if self._data.train else 0
        terms = sum(len(record["terms"]) for record in data.train)
        return Sizes(len(data.train), rows, terms, len(data.validation), len(data.test), len(data.pool))

    def seconds(self, method: Method) -> float:
        plan, seconds = method.plan, 0.0
        for stage in method.stages(self.sizes(plan.encoder)):
            encoder, rows = stage.encoder or plan.encoder, float(stage.rows)
            if stage.kind and stage.reads == "starter" and is_cached(plan, stage.kind, self._load(encoder)):
                continue
            if stage.kind:
                rows = TRAINING_COST * stage.steps * min(rows, plan.stages[stage.kind].total_batch_size)
            tokens = fmean(self._row_lengths(encoder, "labelled" if stage.reads == "questions" else stage.reads))
            if stage.reads == "questions":
                tokens = 1.2 * tokens + QUESTION_TOKENS  # sentences with terms are the longer ones
            depth = stage.layers / self._load(encoder).layers if stage.layers else 1
            in_bf16 = (stage.kind or stage.in_training_precision) and uses_bf16(plan, self.device)
            precision = self._load(encoder).bf16_cost if in_bf16 else 1
            seconds += stage.cost * precision * depth * rows * tokens * self._load(encoder).seconds_per_token
        return seconds / distributed.process_count()


def duration(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return counted(minutes, "minute") if minutes < 120 else f"{minutes / 60:.1f} hours"
