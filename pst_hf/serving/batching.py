"""Dynamic batching: sharing one model among concurrent requests."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from threading import Lock
from typing import Any

import numpy as np

from pst_hf.inference.backends import batches_by_length
from pst_hf.inference.extractor import Extractor
from pst_hf.text.spans import Term

# So many full turns run together, or more small ones: enough to find sequences of like length among them.
TURNS_AT_ONCE = 4


class Batcher:
    """Runs the texts of many requests through one extractor, from one event loop.

    A request queues one turn's worth of its sequences at a time, so a long text delays a short one by a turn or two
    and not by its whole length. The turns that are waiting run together, but none waits for company.
    """

    def __init__(self, extractor: Extractor) -> None:
        self._extractor, backend = extractor, extractor.backend
        self._turn_tokens = backend.batch_tokens * backend.parallel_batches
        self._waiting: deque[tuple[list[list[int]], Future[list[np.ndarray]]]] = deque()
        self._lock = Lock()
        # A second thread fills the cores that the end of a turn leaves idle.
        self._model_threads = ThreadPoolExecutor(min(2, backend.parallel_batches))
        # More would starve the event loop of the GIL, and with one a huge text would block the others.
        self._large_request_threads = ThreadPoolExecutor(2)

    async def find_terms(
        self, texts: Sequence[str], is_large: bool, has_left: Callable[[], Awaitable[bool]]
    ) -> list[list[Term]] | None:
        """Return each text's terms, or None if the client `has_left`. A large request keeps off the event loop."""

        async def step(function: Callable[..., Any], *arguments: Any) -> Any:
            if not is_large:
                return function(*arguments)
            return await asyncio.wrap_future(self._large_request_threads.submit(function, *arguments))

        windowed = await step(self._extractor.tokenizer.cut, texts)
        sequences, logits = [ids for each in windowed for ids in each.sequences], dict[int, np.ndarray]()
        for turn in batches_by_length(list(map(len, sequences)), self._turn_tokens, max_padding=1):
            if logits and await has_left():
                return None
            self._waiting.append(([sequences[index] for index in turn], result := Future[list[np.ndarray]]()))
            self._model_threads.submit(self._run_waiting_turns)
            logits.update(zip(turn, await asyncio.wrap_future(result), strict=True))
        found = await step(self._extractor.join_windows, windowed, [logits[index] for index in sorted(logits)])
        return [prediction.terms for prediction in found]

    def _run_waiting_turns(self) -> None:
        turns, tokens = [], 0
        with self._lock:
            while self._waiting and tokens < TURNS_AT_ONCE * self._turn_tokens:
                sequences, result = self._waiting.popleft()
                if result.set_running_or_notify_cancel():
                    turns.append((sequences, result))
                    tokens += sum(map(len, sequences))
        try:
            logits = iter(self._extractor.window_logits([ids for sequences, _ in turns for ids in sequences]))
        except Exception as error:  # Only these requests fail.
            for _, result in turns:
                result.set_exception(error)
        else:
            for sequences, result in turns:
                result.set_result(list(islice(logits, len(sequences))))
