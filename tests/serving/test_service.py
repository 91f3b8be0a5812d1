"""The HTTP service, on a real socket and with real clients."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

from pst_hf import Extractor, PSTError
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.serving.app import build_app
from pst_hf.serving.batching import Batcher
from pst_hf.serving.connections import build_server
from pst_hf.serving.payloads import HubBody
from pst_hf.serving.settings import LOOPBACK, TOKEN_VARIABLE, Limits, browser_origin, listen, token_for
from pst_hf.utils.files import read_json_lines

TEXTS = [row["text"] for row in read_json_lines(sample.TEST_FILE)]
SHORT, LONG = "The battery life is short.", " ".join(TEXTS * 4)
TOKEN = "made-up-for-these-tests"
PATIENCE = 60


class WatchedBackend:
    """The real backend. It notes the size of each batch, and works only while its gate is open."""

    batch_tokens, max_padding, parallel_batches = 256, 0.1, 1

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

    def serve(token=None, origins=(), **limits):
        listener = stack.enter_context(listen(LOOPBACK, 0))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)  # so that a small unread answer fills it
        limits = Limits(**limits)
        serve.server = server = build_server(build_app(extractor, limits, token, origins), limits)
        serve.thread = thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        stack.callback(extractor.backend.gate.set)
        wait_until(lambda: server.started)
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


def connect(port, sent=b""):
    """Open a bare connection that reads nothing by itself."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(PATIENCE)
    client.connect((LOOPBACK, port))
    client.sendall(sent)
    return client


def ask_for_a_large_answer(port, times=1):
    """Return a connection on which an answer of 120 kB has begun to arrive."""
    body = json.dumps({"texts": [""] * 4500}, separators=",:").encode()
    client = connect(
        port, b"POST /extract HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body) * times
    )
    assert client.recv(12) == b"HTTP/1.1 200"
    return client


def rest_of(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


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
    found = HubBody(["Fan", "Fan"]).answer([[term], [term | {"label": "POWER"}]])
    assert [entities[0]["entity_group"] for entities in found] == ["negative", "POWER|negative"]


def test_many_clients_each_get_their_own_answer(serve, extractor):
    extractor.backend.parallel_batches = 2
    port = serve()
    requests = [[text] for text in TEXTS] + [[LONG], TEXTS, [], ["", "Half an emoji \ud83d", SHORT]]
    with ThreadPoolExecutor(16) as clients:
        answers = list(clients.map(lambda texts: call(port, {"texts": texts}), requests))
    assert answers == [(200, records(texts, extractor(texts))) for texts in requests]
    assert call(port, {"texts": [None]}) == (200, {"records": [{"text": "", "terms": []}]})


async def while_the_model_is_busy(extractor, first, others):
    """Send a text, and the others once the model has begun on it. Return the tasks in that order."""

    async def has_left():
        return False

    batcher = Batcher(extractor)
    extractor.backend.hold()
    tasks = [asyncio.create_task(batcher.find_terms([first], False, has_left))]
    await asyncio.to_thread(extractor.backend.entered.wait)
    tasks += [asyncio.create_task(batcher.find_terms([text], False, has_left)) for text in others]
    await asyncio.sleep(0)
    extractor.backend.gate.set()
    return tasks


def test_a_lone_request_runs_at_once_and_those_that_wait_share_a_batch(extractor):
    async def answers():
        return await asyncio.gather(*await while_the_model_is_busy(extractor, SHORT, [SHORT] * 12))

    assert [terms[0][0]["text"] for terms in asyncio.run(answers())] == ["battery life"] * 13
    assert extractor.backend.batches == [1, 12]


def test_a_long_text_does_not_hold_up_a_short_one(extractor):
    async def batches_when_each_is_done():
        long, short = await while_the_model_is_busy(extractor, LONG, [SHORT])
        await short
        after_short = len(extractor.backend.batches)
        await long
        return after_short, len(extractor.backend.batches)

    after_short, after_long = asyncio.run(batches_when_each_is_done())
    assert after_short <= 8 < 20 < after_long


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/", b'{"inputs": "cut', 400, "not valid JSON: Unterminated string"),
        ("/", b"", 400, "not valid JSON"),
        ("/", b'{"inputs": "caf\xe9"}', 400, "not UTF-8"),
        ("/", b"[" * 4000, 400, "not valid JSON"),
        ("/", {"text": SHORT}, 422, "missing required field `inputs`"),
        ("/", {"inputs": 5}, 422, "got `int` - at `$.inputs`"),
        ("/", {"inputs": SHORT, "parameters": {"top_k": 1}}, 422, "unknown field `top_k`"),
        ("/extract", {"texts": SHORT}, 422, 'POST /extract with {"texts": ["..."]}'),
        ("/extract", {"texts": [SHORT, 5]}, 422, "at `$.texts[1]`"),
        ("/", {"inputs": SHORT, "parameters": {"\ud83d": 1}}, 400, "not UTF-8"),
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
    assert call(serve(transfer_seconds=0.05), b"{", **{"Content-Length": "10"})[0] == 408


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


def test_large_requests_leave_room_for_small_ones(serve, extractor):
    port, large = serve(max_body_bytes=5000), json.dumps({"texts": [SHORT]}).ljust(5000)
    extractor.backend.hold()
    waiting = [send(port, large) for _ in range(4)]
    wait_until(lambda: "large requests" in call(port, '{"texts": []}'.ljust(5000))[1].get("error", ""))
    assert call(port, {"texts": []})[0] == 200
    extractor.backend.gate.set()
    assert [receive(each)[0] for each in waiting] == [200] * 4
    assert call(port, large)[0] == 200


def test_bodies_that_are_still_arriving_are_bounded(serve):
    port, large = serve(max_body_bytes=5000), b'{"texts": []}'.ljust(5000)
    stalled = [send(port, large[:-1], **{"Content-Length": 5000}) for _ in range(32)]
    wait_until(lambda: "arriving" in call(port, large)[1].get("error", ""))
    assert call(port, {"texts": []})[0] == 200
    for each in stalled:
        each.close()
    wait_until(lambda: call(port, large)[0] == 200)


@pytest.mark.parametrize("sent", [b"", b"POST / HTTP/1.1\r\nHo", b"GET /health HTTP/1.1\r\nHost: x\r\n\r\nGET"])
def test_a_connection_that_brings_no_request_is_closed(serve, sent):
    assert rest_of(connect(serve(idle_seconds=0.5), sent)).endswith(b'"ok"}') == (b"health" in sent)


def test_the_longest_idle_connection_gives_way_and_a_busy_one_never(serve, extractor):
    port = serve(max_connections=2, idle_seconds=PATIENCE)
    extractor.backend.hold()
    busy = send(port, {"texts": [SHORT]})
    assert extractor.backend.entered.wait(PATIENCE)
    idle, also_busy = connect(port), send(port, {"texts": [SHORT]})
    assert b"too many connections" in rest_of(idle)
    wait_until(lambda: len(serve.server.server_state.tasks) == 2)
    assert rest_of(connect(port)).startswith(b"HTTP/1.1 503")
    extractor.backend.gate.set()
    assert receive(busy)[0] == receive(also_busy)[0] == 200


@pytest.mark.parametrize("times", [1, 2], ids=["one request", "pipelined"])
def test_an_answer_that_is_not_read_is_given_up(serve, times):
    with ask_for_a_large_answer(serve(transfer_seconds=1, idle_seconds=10 * PATIENCE), times):
        wait_until(lambda: not serve.server.server_state.connections)


def test_unread_answers_are_bounded_and_the_oldest_is_given_up(serve):
    port = serve(max_body_bytes=14_000, transfer_seconds=PATIENCE)  # which leaves room for four or five
    first, *others, last = (ask_for_a_large_answer(port) for _ in range(7))
    serve.server.should_exit = True
    assert [rest_of(each).endswith(b"]}]}") for each in (first, last)] == [False, True]
    for each in others:
        each.close()


def test_the_server_stops_though_clients_neither_read_nor_send(serve):
    port = serve(idle_seconds=1, transfer_seconds=10 * PATIENCE)
    with closing(send(port, b"{", **{"Content-Length": 10})), ask_for_a_large_answer(port):
        serve.server.should_exit = True  # as uvicorn's handler of SIGTERM does
        serve.thread.join(PATIENCE)
        assert not serve.thread.is_alive()


def test_a_browser_may_read_answers_only_from_an_allowed_origin(serve):
    def allowed(port, origin, method="POST", **headers):
        with closing(send(port, {"texts": []}, method=method, Origin=origin, **headers)) as connection:
            response = connection.getresponse()
            return response.status, response.getheader("Access-Control-Allow-Origin") == origin

    shop, port = "https://shop.example", serve(TOKEN, [browser_origin("HTTPS://Shop.example:443/")])
    preflight = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    assert (
        allowed(port, shop, "OPTIONS", **preflight)
        == allowed(port, shop, Authorization=f"Bearer {TOKEN}")
        == (200, True)
    )
    assert allowed(port, shop) == (401, True)
    assert allowed(port, "https://other.example", "OPTIONS", **preflight) == (400, False)
    assert allowed(serve(), shop) == (200, False)
    for address in ("shop.example", f"{shop}/reviews", "https://*.example"):
        with pytest.raises(PSTError, match="no path"):
            browser_origin(address)


def test_a_long_text_is_dropped_when_its_client_leaves(serve, extractor):
    port = serve(max_concurrent_requests=1)
    extractor.backend.hold()
    leaving = send(port, {"texts": [LONG]})
    assert extractor.backend.entered.wait(PATIENCE)
    leaving.close()
    assert call(port, None, "/health", "GET")[0] == 200  # so the server has seen it leave
    extractor.backend.gate.set()
    wait_until(lambda: call(port, {"texts": []})[0] == 200)
    assert sum(extractor.backend.batches) < 20 < len(TEXTS)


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
