"""`pst-hf serve`: answer HTTP requests with a model."""

import argparse
import logging
import signal
from contextlib import suppress

from pst_hf.cli.loading import add_loading_arguments, loading_options
from pst_hf.inference.extractor import Extractor
from pst_hf.serving import server
from pst_hf.serving.server import LOOPBACK, TOKEN_VARIABLE, Limits

logger = logging.getLogger(__name__)

_LIMIT_FLAGS = {
    "max_body_bytes": "a larger request gets status 413",
    "max_concurrent_requests": "further requests get status 503",
    "max_connections": "a further one replaces the longest idle, or gets status 503",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a finished model: `builtin`, a folder or a Hub name")
    parser.add_argument(
        "--host",
        default=LOOPBACK,
        help=f"any but loopback needs a bearer token in {TOKEN_VARIABLE} (default: %(default)s)",
    )
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    parser.add_argument(
        "--allow_origin", nargs="+", default=[], metavar="ORIGIN", help="sites whose pages may call from a browser"
    )
    for name, effect in _LIMIT_FLAGS.items():
        parser.add_argument(
            f"--{name}", type=int, default=getattr(Limits, name), help=f"{effect} (default: %(default)s)"
        )
    add_loading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    server.require_extra("serve", "fastapi", "uvicorn")
    from pst_hf.serving.app import build_app
    from pst_hf.serving.connections import build_server

    token, origins = server.token_for(args.host), list(map(server.browser_origin, args.allow_origin))
    limits = Limits(**{name: getattr(args, name) for name in _LIMIT_FLAGS})
    with server.listen(args.host, args.port) as listener:
        extractor = Extractor.from_pretrained(args.model, **loading_options(args))

        def announce() -> None:
            callers = f"callers with the token in {TOKEN_VARIABLE}" if token else "any program on this machine"
            logger.info(f"Serving {args.model} to {callers}. Ctrl-C finishes the requests in progress, and stops.")
            print(server.address_of(listener), flush=True)

        # uvicorn raises the signal again once it has stopped. The command should still exit with 0.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            build_server(build_app(extractor, limits, token, origins), limits, announce).run([listener])
