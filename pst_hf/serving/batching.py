"""Dynamic batching: sharing one model among concurrent requests."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from pst_hf.inference.backends import batches_by_length
from pst_hf.inference.extractor import Extractor
from pst_hf.text.spans import Term

Result = TypeVar("Result")

# No sequence is shorter: one token between two special ones.
MIN_SEQUENCE_TOKENS = 3


class _Job:
    """One request's sequences: those that wait for the model, and the logits of those that have been through it."""

    def __init__(self, sequences: Sequence[list[int]]) -> None:
        # Longest first, so that neighbours fill a batch with little padding.
        self.waiting = OrderedDict(sorted(enumerate(sequences), key=lambda each: -len(each[1])))
        self.size = len(sequences)
        self.logits: dict[int, np.ndarray] = {}
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()


class Batcher:
    """Runs the texts of many requests through one extractor, from one event loop.

    Requests take turns, a batch at a time, so a long text delays a short one by one batch and not by its whole length.
    Other requests' sequences of similar length share that batch. No request waits for a batch to fill: batches grow
    only while the model is busy.
    """

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self._turns: deque[_Job] = deque()
        self._running: set[asyncio.Task[None]] = set()
        self._model_threads = ThreadPoolExecutor(extractor.backend.parallel_batches, "pst-hf-model")
        # Two threads: more would starve the event loop of the GIL, and with one a huge text would block the others.
        self._large_request_threads = ThreadPoolExecutor(2, "pst-hf-large")

    async def find_terms(self, texts: Sequence[str], is_large: bool = False) -> list[list[Term]]:
        """Return each text's terms. A large request is tokenized and decoded in a thread, to keep the loop free."""

        async def step(function: Callable[..., Result], *arguments: Any) -> Result:
            if not is_large:
                return function(*arguments)
            return await asyncio.get_running_loop().run_in_executor(self._large_request_threads, function, *arguments)

        windowed = await step(self._extractor.cut_windows, texts)
        logits = await self._logits([sequence for each in windowed for sequence in each.sequences])
        return [prediction.terms for prediction in await step(self._extractor.join_windows, windowed, logits)]

    def close(self) -> None:
        for threads in (self._model_threads, self._large_request_threads):
            threads.shutdown(cancel_futures=True)

    async def _logits(self, sequences: Sequence[list[int]]) -> list[np.ndarray]:
        if not sequences:
            return []
        job = _Job(sequences)
        self._turns.append(job)
        self._start_workers()
        await job.done
        return [job.logits[index] for index in range(job.size)]

    def _start_workers(self) -> None:
        self._running = {worker for worker in self._running if not worker.done()}
        for _ in range(self._extractor.backend.parallel_batches - len(self._running)):
            self._running.add(asyncio.create_task(self._work()))

    async def _work(self) -> None:
        """Run batches until none is left."""
        loop = asyncio.get_running_loop()
        while batch := self._next_batch():
            sequences = [sequence for _, _, sequence in batch]
            try:
                found = await loop.run_in_executor(self._model_threads, self._extractor.window_logits, sequences)
            except Exception as error:  # Only this batch's requests fail, and the worker goes on.
                for job, _, _ in batch:
                    if not job.done.done():
                        job.done.set_exception(error)
                continue
            for (job, index, _), logits in zip(batch, found, strict=True):
                job.logits[index] = logits
                if len(job.logits) == job.size and not job.done.done():
                    job.done.set_result(None)

    def _next_batch(self) -> list[tuple[_Job, int, list[int]]]:
        """Take the batch that holds the next sequence of the request whose turn it is."""
        # Drop the waiting sequences of requests that have failed or been cancelled.
        self._turns = deque(job for job in self._turns if job.waiting and not job.done.done())
        if not self._turns:
            return []
        batch_tokens = self._extractor.backend.batch_tokens
        share = max(1, batch_tokens // MIN_SEQUENCE_TOKENS // len(self._turns))
        offered = [(job, *each) for job in self._turns for each in islice(job.waiting.items(), share)]
        batches = batches_by_length([len(sequence) for _, _, sequence in offered], batch_tokens)
        batch = [offered[position] for position in next(each for each in batches if 0 in each)]
        for job, index, _ in batch:
            del job.waiting[index]
        self._turns.rotate(-1)
        return batch
