"""`pst-hf serve`: answer HTTP requests with a model."""

import argparse
import logging

from pst_hf.cli.flags import MODEL_HELP, add_loading_arguments, from_flags, loading_options
from pst_hf.cli.tuning import until_stopped
from pst_hf.errors import require_extra
from pst_hf.inference.extractor import Extractor
from pst_hf.serving.settings import LOOPBACK, TOKEN_VARIABLE, Limits, address_of, browser_origin, listen, token_for

logger = logging.getLogger(__name__)

_LIMIT_FLAGS = {
    "max_body_bytes": "a larger request gets status 413",
    "max_concurrent_requests": "further requests get status 503",
    "max_connections": "a further one replaces the longest idle, or gets status 503",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help=MODEL_HELP)
    add("--host", default=LOOPBACK, help=f"any but loopback needs a token in {TOKEN_VARIABLE} (default: %(default)s)")
    add("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    add("--allow_origin", nargs="+", default=[], metavar="ORIGIN", help="sites whose pages may call from a browser")
    for name, effect in _LIMIT_FLAGS.items():
        add(f"--{name}", type=int, default=getattr(Limits, name), help=f"{effect} (default: %(default)s)")
    add_loading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    require_extra("serve", "`pst-hf serve`", "starlette", "uvicorn")
    from pst_hf.serving.app import build_app
    from pst_hf.serving.connections import build_server

    token, origins = token_for(args.host), list(map(browser_origin, args.allow_origin))
    limits = from_flags(Limits, args)
    with listen(args.host, args.port) as listener:
        app = build_app(Extractor.from_pretrained(args.model, **loading_options(args)), limits, token, origins)
        callers = f"callers with the token in {TOKEN_VARIABLE}" if token else "any program on this machine"
        with until_stopped():
            logger.info(f"Serving {args.model} to {callers}. Ctrl-C finishes the requests in progress, and stops.")
            print(address_of(listener), flush=True)
            build_server(app, limits).run([listener])
