"""The service's routes, and the errors that they answer with."""

import asyncio
import hmac
import json
import logging
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, closing
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pst_hf.inference.extractor import Extractor
from pst_hf.serving.batching import Batcher
from pst_hf.serving.limits import SMALL_BODY_BYTES, Admission, Limits, QueueFullError
from pst_hf.serving.payloads import PayloadError, Question, extract_question, hub_question
from pst_hf.text.spans import Term

logger = logging.getLogger(__name__)

CLIENT_CLOSED_REQUEST = 499


def build_app(extractor: Extractor, limits: Limits, token: str | None = None) -> FastAPI:
    """Build the application. With a `token`, every route but `/health` asks for it."""
    batcher, admission = Batcher(extractor), Admission(limits)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(batcher):
            await batcher.find_terms(["The first call sets up the kernels."])
            yield

    # FastAPI's pages of documentation would load scripts from elsewhere.
    app = FastAPI(lifespan=lifespan, openapi_url=None)

    async def respond(request: Request, read_question: Callable[[Any], Question]) -> Response:
        if token:
            _check_token(request, token)
        try:
            body = await _read_body(request, limits)
            with admission.admit(len(body)):
                question = read_question(_parse(body))
                if len(body) <= SMALL_BODY_BYTES:
                    return _json(question.answer(await batcher.find_terms(question.texts)))
                found = await _while_connected(request, batcher.find_terms(question.texts, is_large=True))
                return _json(question.answer(found))
        except PayloadError as error:
            raise HTTPException(422, str(error)) from None
        except QueueFullError as error:
            raise HTTPException(503, f"{error}. Try again shortly", {"Retry-After": "1"}) from None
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
        return await respond(request, hub_question)

    @app.post("/extract")
    async def extract(request: Request) -> Response:
        return await respond(request, extract_question)

    @app.get("/health")
    async def health() -> Response:
        return _json({"status": "ok"})

    @app.exception_handler(HTTPException)
    async def in_the_hubs_form(_: Request, error: HTTPException) -> Response:
        routes = ". The routes are POST /, POST /extract and GET /health" if error.status_code in (404, 405) else ""
        return _json({"error": f"{error.detail}{routes}"}, error.status_code, error.headers)

    return app


def _check_token(request: Request, token: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
        cause = "send this service's token in the header `Authorization: Bearer TOKEN`"
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


async def _read_body(request: Request, limits: Limits) -> bytearray:
    """Read the body, and give up as soon as it is known to be too large or too slow."""

    def check_size(size: int) -> None:
        if size > limits.max_body_bytes:
            raise HTTPException(413, f"the body is larger than the limit of {limits.max_body_bytes:,} bytes")

    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(limits.upload_seconds):
            async for chunk in request.stream():
                body += chunk
                check_size(len(body))
    except TimeoutError:
        cause = f"the body did not arrive within {limits.upload_seconds:g} seconds"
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
    """Do the work, or drop it when its client leaves. Once the body is read, that is the only message left to come."""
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
    # In ASCII, unlike FastAPI's own JSON, which cannot encode half an emoji.
    return Response(json.dumps(content), status, headers, "application/json")
