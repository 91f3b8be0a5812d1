"""The HTTP service, on a real socket and with real clients."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

from pst_hf import Extractor, PSTError
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.serving.app import build_app
from pst_hf.serving.batching import Batcher
from pst_hf.serving.limits import SMALL_BODY_BYTES, Admission, Limits, QueueFullError
from pst_hf.serving.payloads import hub_question
from pst_hf.serving.server import LOOPBACK, TOKEN_VARIABLE, build_server, listen, token_for
from pst_hf.utils.files import read_json_lines

TEXTS = [row["text"] for row in read_json_lines(sample.TEST_FILE)]
SHORT, LONG = "The battery life is short.", " ".join(TEXTS * 4)
TOKEN = "made-up-for-these-tests"
PATIENCE = 60


class WatchedBackend:
    """The real backend. It notes the size of each batch, and works only while its gate is open."""

    batch_tokens, parallel_batches = 256, 1

    def __init__(self, backend):
        self.backend, self.batches, self.failure = backend, [], None
        self.gate, self.entered = threading.Event(), threading.Event()
        self.gate.set()

    def __call__(self, batches):
        self.entered.set()
        assert self.gate.wait(PATIENCE)
        if failure := self.failure:
            self.failure = None
            raise failure
        batches = list(batches)
        self.batches += [len(batch["input_ids"]) for batch in batches]
        return list(self.backend(batches))

    def hold(self):
        self.gate.clear()
        self.entered.clear()


@pytest.fixture
def extractor(tiny_tagger):
    extractor = Extractor.from_pretrained(tiny_tagger)
    extractor.backend = WatchedBackend(extractor.backend)
    return extractor


@pytest.fixture
def serve(extractor):
    """Start the service in a thread, and return its port."""

    def serve(token=None, **limits):
        listener, ready = stack.enter_context(listen(LOOPBACK, 0)), threading.Event()
        server = build_server(build_app(extractor, Limits(**limits), token), ready.set)
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        stack.callback(extractor.backend.gate.set)
        assert ready.wait(PATIENCE)
        return listener.getsockname()[1]

    with ExitStack() as stack:
        yield serve


def send(port, body, path="/extract", method="POST", **headers):
    connection = HTTPConnection(LOOPBACK, port, timeout=PATIENCE)
    connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
    return connection


def receive(connection):
    with connection.getresponse() as response:
        answer = response.status, json.load(response)
    connection.close()
    return answer


def call(*arguments, **options):
    return receive(send(*arguments, **options))


def records(texts, found):
    """What `/extract` should answer. Rounding can move the last digit of a score from one batch to another."""
    close = [[term | {"score": pytest.approx(term["score"], abs=2e-4)} for term in terms] for terms in found]
    return {"records": [{"text": text, "terms": terms} for text, terms in zip(texts, close, strict=True)]}


def test_the_hubs_client_gets_the_terms_of_extract(serve, extractor):
    client, text = InferenceClient(f"http://{LOOPBACK}:{serve(TOKEN)}", token=TOKEN), f"😍 {SHORT}"
    (term,) = extractor([text])[0]
    (entity,) = client.token_classification(text, aggregation_strategy="first", stride=32)
    assert (entity.word, entity.start, entity.end, entity.entity_group) == ("battery life", 6, 18, "ASPECT")
    assert entity.score == term["score"]
    assert client.token_classification(text, ignore_labels=["ASPECT"]) == []
    with pytest.raises(HfHubHTTPError, match="terms are always whole"):
        client.token_classification(text, aggregation_strategy="none")


def test_the_hubs_form_names_a_polarity_as_the_stock_pipeline_does():
    term = {"start": 0, "end": 3, "text": "Fan", "label": "ASPECT", "score": 0.9, "polarity": "negative"}
    found = hub_question({"inputs": ["Fan", "Fan"]}).answer([[term], [term | {"label": "POWER"}]])
    assert [entities[0]["entity_group"] for entities in found] == ["negative", "POWER|negative"]


def test_many_clients_each_get_their_own_answer(serve, extractor):
    extractor.backend.parallel_batches = 2
    port = serve()
    requests = [[text] for text in TEXTS] + [[LONG], TEXTS, [], ["", "Half an emoji \ud83d", SHORT]]
    with ThreadPoolExecutor(16) as clients:
        answers = list(clients.map(lambda texts: call(port, {"texts": texts}), requests))
    assert answers == [(200, records(texts, extractor(texts))) for texts in requests]
    assert call(port, {"texts": [None]}) == (200, {"records": [{"text": "", "terms": []}]})


def test_requests_that_arrive_together_share_a_batch(extractor):
    async def together():
        batcher = Batcher(extractor)
        return await asyncio.gather(*(batcher.find_terms([SHORT]) for _ in range(12)))

    assert [terms[0][0]["text"] for terms in asyncio.run(together())] == ["battery life"] * 12
    assert extractor.backend.batches == [12]


def test_a_long_text_does_not_hold_up_a_short_one(extractor):
    async def batches_when_each_is_done():
        batcher = Batcher(extractor)
        long = asyncio.create_task(batcher.find_terms([LONG]))
        await asyncio.to_thread(extractor.backend.entered.wait)
        short = asyncio.create_task(batcher.find_terms([SHORT]))
        await asyncio.sleep(0)
        extractor.backend.gate.set()
        await short
        after_short = len(extractor.backend.batches)
        await long
        return after_short, len(extractor.backend.batches)

    extractor.backend.hold()
    after_short, after_long = asyncio.run(batches_when_each_is_done())
    assert after_short <= 4 < 20 < after_long


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/", b'{"inputs": "cut', 400, "not valid JSON: Unterminated string"),
        ("/", b"", 400, "not valid JSON"),
        ("/", b'{"inputs": "caf\xe9"}', 400, "not UTF-8"),
        ("/", b"[" * 4000, 400, "not valid JSON"),
        ("/", {"text": SHORT}, 422, '{"inputs": '),
        ("/", {"inputs": 5}, 422, "a string or a list"),
        ("/", {"inputs": SHORT, "parameters": {"top_k": 1}}, 422, '"top_k" is not'),
        ("/extract", {"texts": SHORT}, 422, "must be a list"),
        ("/extract", {"texts": [SHORT, 5]}, 422, "texts[1] must be a string"),
        ("/extract", {"texts": [LONG]}, 413, "limit of 5,000 bytes"),
        ("/extract", [b" " * 3000] * 2, 413, "limit of 5,000 bytes"),  # in chunks, with no length declared
        ("/predict", {"texts": []}, 404, "POST /extract"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(serve, path, body, status, message):
    port = serve(max_body_bytes=5000, max_concurrent_requests=1)
    found, answer = call(port, body, path)
    assert (found, message in answer["error"]) == (status, True), answer
    assert call(port, {"texts": [SHORT]})[0] == 200


def test_a_body_that_never_arrives_is_given_up(serve):
    assert call(serve(upload_seconds=0.05), b"{", **{"Content-Length": "10"})[0] == 408


def test_a_full_queue_refuses_at_once_and_recovers(serve, extractor):
    port = serve(max_concurrent_requests=1)
    extractor.backend.hold()
    first = send(port, {"texts": [SHORT]})
    assert extractor.backend.entered.wait(PATIENCE)
    status, answer = call(port, {"texts": [SHORT]})
    assert (status, "queue is full" in answer["error"]) == (503, True)
    assert call(port, None, "/health", "GET") == (200, {"status": "ok"})
    extractor.backend.gate.set()
    assert receive(first)[0] == call(port, {"texts": [SHORT]})[0] == 200


def test_large_requests_leave_room_for_small_ones():
    admission = Admission(Limits(max_body_bytes=10_000))
    with ExitStack() as in_hand:
        for size in [10_000] * 4 + [SMALL_BODY_BYTES]:
            in_hand.enter_context(admission.admit(size))
        with pytest.raises(QueueFullError, match="large requests"):
            in_hand.enter_context(admission.admit(SMALL_BODY_BYTES + 1))
    with admission.admit(10_000):
        pass


def test_a_long_text_is_dropped_when_its_client_leaves(serve, extractor):
    port = serve(max_concurrent_requests=1)
    extractor.backend.hold()
    leaving = send(port, {"texts": [LONG]})
    assert extractor.backend.entered.wait(PATIENCE)
    leaving.close()
    assert any(call(port, {"texts": []})[0] == 200 for _ in range(1000)), "its place is free while the model is held"
    extractor.backend.gate.set()
    assert call(port, {"texts": [SHORT]})[0] == 200
    assert len(extractor.backend.batches) == 3  # the warm-up, the batch that had begun, and the short text


def test_a_failure_of_the_model_costs_one_request_and_logs_no_text(serve, extractor, caplog):
    port = serve()
    extractor.backend.failure = ValueError(f"cannot read {SHORT}")
    assert call(port, {"texts": [SHORT]}) == (500, {"error": "the model failed with ValueError"})
    assert call(port, {"texts": [SHORT]})[0] == 200
    assert "ValueError" in caplog.text
    assert "battery" not in caplog.text


def test_a_token_guards_all_but_health(serve):
    port = serve(TOKEN)
    for path in ("/", "/extract"):
        for headers in ({}, {"Authorization": "Bearer wröng"}, {"Authorization": f"Basic {TOKEN}"}):
            assert call(port, {"inputs": SHORT, "texts": []}, path, **headers)[0] == 401
    assert call(port, {"texts": []}, Authorization=f"Bearer {TOKEN}")[0] == 200
    assert call(port, None, "/health", "GET")[0] == 200


def test_only_loopback_goes_without_a_token(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, " ")
    assert [token_for(host) for host in (LOOPBACK, "::1", "localhost")] == [None] * 3
    for host in ("0.0.0.0", "::", ""):  # Nothing listens here: the check only reads the name.
        with pytest.raises(PSTError, match=TOKEN_VARIABLE):
            token_for(host)
    monkeypatch.setenv(TOKEN_VARIABLE, f"{TOKEN}\n")
    assert token_for("0.0.0.0") == token_for(LOOPBACK) == TOKEN


def test_a_port_in_use_is_explained(tiny_tagger, capsys):
    with socket.create_server((LOOPBACK, 0)) as taken:
        assert main(["serve", str(tiny_tagger), "--port", str(taken.getsockname()[1])]) == 2
    assert "Choose another --port" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
def test_stopping_the_command_finishes_the_request_in_hand_and_logs_no_text(tiny_tagger, extractor):
    command = [sys.executable, "-m", "pst_hf", "serve", tiny_tagger, "--port", "0"]
    environment = os.environ | {TOKEN_VARIABLE: ""}
    server = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        address, _, port = server.stdout.readline().rpartition(":")
        assert address == f"http://{LOOPBACK}"
        body = json.dumps({"texts": [LONG]}).encode()
        in_hand = send(int(port), body[:-1], **{"Content-Length": len(body)})
        assert call(int(port), b"battery", "/?inputs=battery")[0] == 400  # so the server has seen the first, too
        server.send_signal(signal.SIGTERM)
        in_hand.send(body[-1:])
        assert receive(in_hand) == (200, records([LONG], extractor([LONG])))
        output, messages = server.communicate(timeout=PATIENCE)
    finally:
        server.kill()
    assert (server.returncode, output) == (0, "")
    assert "battery" not in messages
    assert "Traceback" not in messages
