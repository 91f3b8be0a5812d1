"""`pst-hf demo`: serve a page on loopback to try a model."""

import argparse
import logging
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from pst_hf.cli.flags import MODEL_HELP, add_loading_arguments, loading_options
from pst_hf.cli.tuning import until_stopped
from pst_hf.errors import PSTError, require_extra
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.model_files import model_language

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("--port", type=int, help="the port on 127.0.0.1 (default: the first free one from 7860)")
    add_loading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.port is not None and not 0 < args.port < 2**16:
        raise PSTError(f"port must be from 1 to 65535, not {args.port}.")
    require_extra("demo", "`pst-hf demo`", "gradio")
    extractor = Extractor.from_pretrained(args.model, **loading_options(args))
    name, language = Path(args.model).resolve().name, model_language(args.model, args.revision)
    with until_stopped(), TemporaryDirectory(prefix="pst-hf-demo-") as scratch:
        os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=scratch)  # Gradio reads them on import.
        from pst_hf.serving.demo import launch

        page = launch(extractor, name, language, Path(scratch), args.port)
        try:
            print(page.local_url, flush=True)
            logger.info("Open that address in a browser. Ctrl-C stops the demo.")
            while True:
                time.sleep(1)
        finally:
            page.close(verbose=False)
