"""The service's routes, and the errors that they answer with."""

import asyncio
import hmac
import json
import logging
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect

from pst_hf.inference.extractor import Extractor
from pst_hf.serving.batching import Batcher
from pst_hf.serving.payloads import Payload, PayloadError, extract_payload, hub_payload
from pst_hf.serving.server import SMALL_BODY_BYTES, Limits
from pst_hf.text.spans import Term

logger = logging.getLogger(__name__)

CLIENT_CLOSED_REQUEST = 499


class _Quota:
    """An amount that the requests in progress share. A request that would exceed it gets status 503."""

    def __init__(self, size: int, refusal: str) -> None:
        self._free, self._refusal = size, refusal

    @contextmanager
    def share(self, amount: int = 0) -> Iterator[Callable[[int], None]]:
        """Hold `amount` for the length of a block, and yield a function that changes how much is held."""
        held = 0

        def hold(total: int) -> None:
            nonlocal held
            if total - held > self._free:
                raise HTTPException(503, f"{self._refusal}. Try again shortly", {"Retry-After": "1"})
            self._free, held = self._free + held - total, total

        hold(amount)
        try:
            yield hold
        finally:
            hold(0)


def build_app(extractor: Extractor, limits: Limits, token: str | None = None, origins: Sequence[str] = ()) -> FastAPI:
    """Build the application. Every route but `/health` asks for the `token`, and pages at `origins` may call it."""
    batcher = Batcher(extractor)
    requests = _Quota(limits.max_concurrent_requests, "the queue is full")
    # Small requests count against neither of these, so large ones cannot crowd them out.
    large_bytes = _Quota(limits.max_large_bytes, "the queue for large requests is full")
    arriving_bytes = _Quota(limits.max_transit_bytes, "too many large requests are arriving at once")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(batcher):
            await batcher.find_terms(["The first call sets up the kernels."])
            yield

    # FastAPI's pages of documentation would load scripts from elsewhere.
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )

    async def respond(request: Request, read_payload: Callable[[Any], Payload]) -> Response:
        if token:
            _check_token(request, token)
        try:
            body = await _read_body(request, limits, arriving_bytes)
            is_large = len(body) > SMALL_BODY_BYTES
            with requests.share(1), large_bytes.share(len(body) if is_large else 0):
                payload = read_payload(_parse(body))
                work = batcher.find_terms(payload.texts, is_large)
                return _json(payload.answer(await (_while_connected(request, work) if is_large else work)))
        except PayloadError as error:
            raise HTTPException(422, str(error)) from None
        except ClientDisconnect:
            return Response(status_code=CLIENT_CLOSED_REQUEST)
        except HTTPException:
            raise
        except Exception as error:
            # The error's message is left out, because it may quote a review.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error(f"A request failed with {type(error).__name__}:\n{frames}")
            raise HTTPException(500, f"the model failed with {type(error).__name__}") from None

    @app.post("/")
    async def classify_tokens(request: Request) -> Response:
        return await respond(request, hub_payload)

    @app.post("/extract")
    async def extract(request: Request) -> Response:
        return await respond(request, extract_payload)

    @app.get("/health")
    async def health() -> Response:
        return _json({"status": "ok"})

    @app.exception_handler(HTTPException)
    async def error_as_json(_: Request, error: HTTPException) -> Response:
        routes = ". The routes are POST /, POST /extract and GET /health" if error.status_code in (404, 405) else ""
        return _json({"error": f"{error.detail}{routes}"}, error.status_code, error.headers)

    return app


def _check_token(request: Request, token: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
        cause = "send this service's token in the header `Authorization: Bearer TOKEN`"
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


async def _read_body(request: Request, limits: Limits, arriving_bytes: _Quota) -> bytearray:
    """Read the body, and give up as soon as it is known to be too large or too slow."""

    def check_size(size: int) -> None:
        if size > limits.max_body_bytes:
            raise HTTPException(413, f"the body is larger than the limit of {limits.max_body_bytes:,} bytes")

    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        with arriving_bytes.share() as hold:
            async with asyncio.timeout(limits.transfer_seconds):
                async for chunk in request.stream():
                    body += chunk
                    check_size(len(body))
                    hold(len(body) if len(body) > SMALL_BODY_BYTES else 0)
    except TimeoutError:
        cause = f"the body did not arrive within {limits.transfer_seconds:g} seconds"
        raise HTTPException(408, cause, {"Connection": "close"}) from None
    return body


def _parse(body: bytearray) -> Any:
    try:
        return json.loads(body)
    except UnicodeDecodeError:
        raise HTTPException(400, "the body is not UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not valid JSON: {error}") from None


async def _while_connected(request: Request, work: Coroutine[Any, Any, list[list[Term]]]) -> list[list[Term]]:
    """Await the work, or cancel it if the client disconnects: the only ASGI message that can follow the body."""
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


def _json(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # FastAPI's own JSON is UTF-8, which cannot encode the lone surrogate of a review cut inside an emoji.
    return Response(json.dumps(content), status, headers, "application/json")
