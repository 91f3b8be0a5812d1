"""`pst-hf extract`: find the terms in each row of a file."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pst_hf.cli.flags import MODEL_HELP, add_loading_arguments, add_reading_arguments, loading_options, read_options
from pst_hf.data.files.source import check_exists
from pst_hf.data.writers import check_output
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.file_extraction import extract_file, help_main_process
from pst_hf.inference.model_files import model_language
from pst_hf.text.language import load_language_identifier
from pst_hf.utils import distributed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("file", help="a file of texts, a data set's folder, or - for standard input")
    parser.add_argument("--output", type=Path, help="a .jsonl, .csv or .parquet file (default: standard output)")
    add_loading_arguments(parser)
    add_reading_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    check_exists(args.file)
    if args.output:
        check_output(args.output, args.file)
    distributed.start(args.use_cpu, args.num_threads)
    language = model_language(args.model, args.revision) if distributed.is_main() else None
    with ThreadPoolExecutor(1) as background:
        if language:  # Unpacking the identifier takes about as long as loading an ONNX graph.
            background.submit(load_language_identifier)
        extractor = Extractor.from_pretrained(args.model, **loading_options(args))
    if distributed.is_main():
        extract_file(extractor, args.file, args.output, read_options(args), language=language)
    else:
        help_main_process(extractor)
