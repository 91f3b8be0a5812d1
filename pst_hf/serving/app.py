"""The service's routes, and the errors that they answer with."""

import asyncio
import hmac
import json
import logging
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from pst_hf.inference.extractor import Extractor
from pst_hf.serving.batching import Batcher
from pst_hf.serving.payloads import ExtractBody, HubBody
from pst_hf.serving.settings import Limits

logger = logging.getLogger(__name__)

# A larger body takes more than a few milliseconds to tokenize and decode.
SMALL_BODY_BYTES = 4096
ROUTES = 'The routes are POST / with {"inputs": "..."}, POST /extract with {"texts": ["..."]}, and GET /health'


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


def build_app(extractor: Extractor, limits: Limits, token: str | None = None, origins: Sequence[str] = ()) -> Any:
    """Build the application. Every route but `/health` asks for the `token`, and pages at `origins` may call it."""
    extractor(["The first call sets up the kernels."])
    batcher = Batcher(extractor)
    requests = _Quota(limits.max_concurrent_requests, "the queue is full")
    # Tokens take far more memory than text. Small requests count in neither quota, and so always have room.
    large_bytes = _Quota(4 * limits.max_body_bytes, "the queue for large requests is full")
    arriving_bytes = _Quota(limits.max_transit_bytes, "too many large requests are arriving at once")

    async def respond(shape: type[HubBody | ExtractBody], request: Request) -> Response:
        if token:
            _check_token(request, token)
        content = await _read_content(request, limits, arriving_bytes)
        is_large = len(content) > SMALL_BODY_BYTES
        with requests.share(1), large_bytes.share(len(content) if is_large else 0):
            body = _parse(content, shape)
            try:
                found = await batcher.find_terms(body.read_texts(), is_large, request.is_disconnected)
            except Exception as error:  # Its message is left out, because it may quote a review.
                frames = "".join(traceback.format_tb(error.__traceback__))
                logger.error(f"A request failed with {type(error).__name__}:\n{frames}")
                raise HTTPException(500, f"the model failed with {type(error).__name__}") from None
            return _json(None if found is None else body.answer(found))

    async def health(_: Request) -> Response:
        return _json({"status": "ok"})

    routes = [
        Route("/", partial(respond, HubBody), methods=["POST"]),
        Route("/extract", partial(respond, ExtractBody), methods=["POST"]),
        Route("/health", health),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _error, ClientDisconnect: _error})
    cors: Any = {"allow_methods": ["GET", "POST"], "allow_headers": ["*"], "expose_headers": ["Retry-After"]}
    return CORSMiddleware(app, origins, **cors) if origins else app


def _check_token(request: Request, token: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
        cause = "send this service's token in the header `Authorization: Bearer TOKEN`"
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


async def _read_content(request: Request, limits: Limits, arriving_bytes: _Quota) -> bytearray:
    """Read the body, and give up as soon as it is known to be too large or too slow."""
    too_large = f"the body is larger than the limit of {limits.max_body_bytes:,} bytes"
    if int(request.headers.get("content-length", 0)) > limits.max_body_bytes:
        raise HTTPException(413, too_large)
    content = bytearray()
    try:
        with arriving_bytes.share() as hold:
            async with asyncio.timeout(limits.transfer_seconds):
                async for chunk in request.stream():
                    content += chunk
                    if len(content) > limits.max_body_bytes:
                        raise HTTPException(413, too_large)
                    hold(len(content) if len(content) > SMALL_BODY_BYTES else 0)
    except TimeoutError:
        cause = f"the body did not arrive within {limits.transfer_seconds:g} seconds"
        raise HTTPException(408, cause, {"Connection": "close"}) from None
    return content


def _parse(content: bytearray, shape: type[HubBody | ExtractBody]) -> HubBody | ExtractBody:
    try:
        # Only Python's own parser and writer of JSON take the lone surrogate of a review cut inside an emoji.
        return msgspec.convert(json.loads(content), shape)
    except msgspec.ValidationError as error:
        raise HTTPException(422, f"{str(error)[:200]}. {ROUTES}") from None
    except UnicodeError:
        raise HTTPException(400, "the body is not UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not valid JSON: {error}") from None


async def _error(_: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return Response(status_code=499)  # The client has left.
    advice = f". {ROUTES}" if error.status_code in (404, 405) else ""
    return _json({"error": error.detail + advice}, error.status_code, error.headers)


def _json(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(content), status, headers, "application/json")
