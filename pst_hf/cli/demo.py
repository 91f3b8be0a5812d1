"""`pst-hf demo`: serve a page on loopback to try a model."""

import argparse
import logging
import signal
import time
from contextlib import suppress
from pathlib import Path

from pst_hf.cli.loading import add_loading_arguments, loading_options
from pst_hf.errors import PSTError
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.model_files import model_language
from pst_hf.serving.demo import serving
from pst_hf.serving.server import require_extra

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a finished model: `builtin`, a folder or a Hub name")
    parser.add_argument("--port", type=int, help="the port on 127.0.0.1 (default: the first free one from 7860)")
    add_loading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.port is not None and not 0 < args.port < 2**16:
        raise PSTError(f"port must be from 1 to 65535, not {args.port}.")
    require_extra("demo", "gradio")
    extractor = Extractor.from_pretrained(args.model, **loading_options(args))
    # So that `kill` deletes the uploads too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    name, language = Path(args.model).resolve().name, model_language(args.model, args.revision)
    with serving(extractor, name, args.port, language) as address, suppress(KeyboardInterrupt):
        print(address, flush=True)
        logger.info("Open that address in a browser. Ctrl-C stops the demo.")
        while True:
            time.sleep(1)
