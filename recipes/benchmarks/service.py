"""The service: `pst-hf serve` on each backend against the stock pipeline behind FastAPI, and then a long load.

    pst-hf export MODEL
    python recipes/benchmarks/service.py MODEL TEST_FILE --output RESULT_FILE

Each client sends one sentence over loopback, waits for the answer, and sends the next. The clients share the servers'
cores. Every answer of ours is compared with what an `Extractor` on the same backend finds outside the service.
"""

import argparse
import asyncio
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import aiohttp
import numpy as np
import psutil
from common import Turn, machine

from pst_hf import Extractor
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.serving.settings import TOKEN_VARIABLE
from pst_hf.text.tags import term_class
from pst_hf.utils.distributed import usable_cores
from pst_hf.utils.files import read_json, write_json

BACKENDS = ("torch", "onnx", "onnx-int8")
STOCK_ROUTES = ("threads", "serial")
MANY_CLIENTS = 32
LOAD_BACKEND = "onnx"
MEMORY_READINGS = 10
# To fit in minutes, the long load sends the first words of each sentence, and only now and then a whole one.
LOAD_WORDS, LOAD_WHOLE_EVERY = 2, 50

Spans = list[tuple[int, int, str]]


@contextmanager
def running(*arguments: Any) -> Iterator[subprocess.Popen[str]]:
    """Start a server. It prints its address once it is ready."""
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {TOKEN_VARIABLE: ""}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server
        finally:
            server.terminate()


def address_of(server: subprocess.Popen[str]) -> str:
    address = server.stdout.readline().strip() if server.stdout else ""
    return address or sys.exit(f"{server.args!r} did not start")


def expected_spans(model: str, backend: str, texts: Sequence[str]) -> dict[str, Spans]:
    distinct = list(dict.fromkeys(texts))
    found = Extractor.from_pretrained(model, backend, use_cpu=True)(distinct)
    spans = ([(term["start"], term["end"], term_class(term)) for term in terms] for terms in found)
    return dict(zip(distinct, spans, strict=True))


async def send_all(url: str, texts: Sequence[str], clients: int, expected: Mapping[str, Spans] | None) -> Turn:
    remaining, latencies, answers = iter(texts), [], []

    async def client(session: aiohttp.ClientSession) -> None:
        for text in remaining:
            sent = time.perf_counter()
            try:
                async with session.post(url, json={"inputs": text}, raise_for_status=True) as response:
                    entities = await response.json()
            except (aiohttp.ClientError, TimeoutError):
                continue
            latencies.append(time.perf_counter() - sent)
            answers.append((text, [(each["start"], each["end"], each["entity_group"]) for each in entities]))

    async with aiohttp.ClientSession() as session:
        started = time.perf_counter()
        await asyncio.gather(*(client(session) for _ in range(clients)))
        seconds = time.perf_counter() - started
    typical, slow = 1000 * np.quantile(latencies, [0.5, 0.95])
    return {
        "requests_per_second": round(len(answers) / seconds, 1),
        "median_milliseconds": round(float(typical), 1),
        "p95_milliseconds": round(float(slow), 1),
        "lost": len(texts) - len(answers),
        "with_terms": sum(bool(spans) for _, spans in answers),
        "different": sum(spans != expected[text] for text, spans in answers) if expected else None,
    }


def summary(turns: Mapping[str, list[Turn]]) -> dict[str, Any]:
    """Give each side's medians, and its ratio within each turn to the faster form of the stock service."""
    stock = zip(*(turns[f"stock {route}"] for route in STOCK_ROUTES), strict=True)
    fastest = [max(turn["requests_per_second"] for turn in forms) for forms in stock]
    found = {}
    for side, own in turns.items():
        ratios = [round(turn["requests_per_second"] / best, 2) for turn, best in zip(own, fastest, strict=True)]
        figures = ("requests_per_second", "median_milliseconds", "p95_milliseconds")
        found[side] = {name: median(turn[name] for turn in own) for name in figures}
        found[side]["speed_up"] = {"median": median(ratios), "min": min(ratios), "max": max(ratios)}
    return found


def long_load(model: str, url: str, process: int, sentences: Sequence[str], requests: int) -> dict[str, Any]:
    """Keep one server under load, and read its memory at even steps."""
    texts = [
        sentence if number % LOAD_WHOLE_EVERY == 0 else " ".join(sentence.split()[:LOAD_WORDS])
        for number, sentence in enumerate(islice(cycle(sentences), requests))
    ]
    expected, steps = expected_spans(model, LOAD_BACKEND, texts), []
    for part in np.array_split(np.array(texts, dtype=object), MEMORY_READINGS):
        step = asyncio.run(send_all(url, part.tolist(), MANY_CLIENTS, expected))
        steps.append(step | {"megabytes": round(psutil.Process(process).memory_info().rss / 2**20, 1)})
        print("load", steps[-1], file=sys.stderr)
    totals = {name: sum(step[name] for step in steps) for name in ("lost", "different", "with_terms")}
    return {"backend": LOAD_BACKEND, "requests": requests, **totals, "steps": steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("test_file")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--requests", type=int, default=256, help="in a turn of 32 clients; one client sends a sixth")
    parser.add_argument("--load_requests", type=int, default=50_000)
    parser.add_argument("--num_threads", type=int, default=usable_cores(), help="of each server")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    sentences = [record["text"] for record in read_labelled(args.test_file).records]
    random.Random(0).shuffle(sentences)
    texts = {1: sentences[: max(1, args.requests // 6)], MANY_CLIENTS: sentences[: args.requests]}
    config = read_json(Path(args.model, "config.json"))
    result: dict[str, Any] = {
        "machine": machine("onnxruntime", "fastapi", "starlette", "uvicorn"),
        "load_average_before": round(os.getloadavg()[0], 2),
        "model": {name: config[name] for name in ("model_type", "num_hidden_layers", "hidden_size") if name in config},
        "num_threads": args.num_threads,
        "requests_in_a_turn": {clients: len(each) for clients, each in texts.items()},
    }
    with ExitStack() as stack:
        serve = ["-m", "pst_hf", "serve", args.model, "--port", 0, "--use_cpu", "--num_threads", args.num_threads]
        ours = {backend: stack.enter_context(running(*serve, "--backend", backend)) for backend in BACKENDS}
        stock = stack.enter_context(
            running(Path(__file__).with_name("stock_service.py"), args.model, args.num_threads)
        )
        expected = {backend: expected_spans(args.model, backend, texts[MANY_CLIENTS]) for backend in BACKENDS}
        stock_address = address_of(stock)
        urls = {f"stock {route}": f"{stock_address}/{route}" for route in STOCK_ROUTES}
        urls |= {backend: address_of(server) for backend, server in ours.items()}
        for url in urls.values():  # The first calls set up kernels and threads.
            asyncio.run(send_all(url, sentences[-8:], 8, None))
        turns: dict[int, dict[str, list[Turn]]] = {clients: {side: [] for side in urls} for clients in texts}
        for turn in range(args.turns):
            for clients, sides in turns.items():
                for side, url in urls.items():
                    sides[side].append(asyncio.run(send_all(url, texts[clients], clients, expected.get(side))))
                    print(turn, clients, side, sides[side][-1], file=sys.stderr)
        result |= {"by_clients": {clients: summary(sides) for clients, sides in turns.items()}, "turns": turns}
        process = ours[LOAD_BACKEND].pid
        result["long_load"] = long_load(args.model, urls[LOAD_BACKEND], process, sentences, args.load_requests)
    write_json(args.output, result)


if __name__ == "__main__":
    main()
