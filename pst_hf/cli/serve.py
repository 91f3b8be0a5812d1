"""`pst-hf serve`: answer HTTP requests with a model."""

import argparse
import logging
import signal
from contextlib import suppress

from pst_hf.cli.loading import add_loading_arguments, loading_options
from pst_hf.inference.extractor import Extractor
from pst_hf.serving.limits import Limits
from pst_hf.serving.server import (
    LOOPBACK,
    TOKEN_VARIABLE,
    address_of,
    build_server,
    check_installed,
    listen,
    token_for,
)

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a finished model: a folder or a Hub name")
    parser.add_argument(
        "--host",
        default=LOOPBACK,
        help=f"any but loopback needs a bearer token in {TOKEN_VARIABLE} (default: %(default)s)",
    )
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    parser.add_argument(
        "--max_body_bytes",
        type=int,
        default=Limits.max_body_bytes,
        help="a larger request gets status 413 (default: %(default)s)",
    )
    parser.add_argument(
        "--max_concurrent_requests",
        type=int,
        default=Limits.max_concurrent_requests,
        help="further requests get status 503 (default: %(default)s)",
    )
    add_loading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_installed()
    from pst_hf.serving.app import build_app

    token, limits = token_for(args.host), Limits(args.max_body_bytes, args.max_concurrent_requests)
    with listen(args.host, args.port) as listener:
        extractor = Extractor.from_pretrained(args.model, **loading_options(args))

        def announce() -> None:
            callers = f"callers with the token in {TOKEN_VARIABLE}" if token else "any program on this machine"
            logger.info(f"Serving {args.model} to {callers}. Ctrl-C finishes the requests in hand, and stops.")
            print(address_of(listener), flush=True)

        # uvicorn raises the signal again once it has stopped, and a stop on request is no failure.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            build_server(build_app(extractor, limits, token), announce).run([listener])
