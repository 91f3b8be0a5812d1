"""Choose the command, and turn a user's mistake into one message."""

import argparse
import difflib
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pst_hf import __version__
from pst_hf.cli.tuning import set_environment
from pst_hf.errors import PSTError

# Each is a module of this package with `add_arguments(parser)` and `run(args)`, imported only when chosen.
COMMANDS = {
    "analyze": "go from a file of reviews to a page of findings",
    "train": "train an extractor on labelled sentences and raw reviews",
    "convert": "print a labelled file as records",
    "extract": "find the terms in each row of a file",
    "evaluate": "score a model, or another tool's predictions, on labelled data",
    "export": "add ONNX graphs to a model, for faster extraction",
    "push": "upload a finished model to the Hub",
    "summarize": "report findings, themes and topics, from the output of extract",
    "suggest": "pick the sentences that are most worth labelling next",
    "demo": "serve a page on this machine to try a model",
    "serve": "answer HTTP requests with a model, as the Hub's inference API does",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    name = _choose_command(arguments[:1])
    _set_up_output()
    set_environment()
    command = import_module(f"pst_hf.cli.{name}")
    parser = argparse.ArgumentParser(prog=f"pst-hf {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    try:
        command.run(_parse(parser, arguments[1:]))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader (`head`, say) has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (PSTError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return 130
    return 0


def _choose_command(arguments: list[str]) -> str:
    parser = argparse.ArgumentParser(prog="pst-hf", description="Train and use aspect term extractors.")
    parser.add_argument("--version", action="version", version=f"pst-hf {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser.parse_args(arguments or ["--help"]).command


def _parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    args, unknown = parser.parse_known_args(arguments)
    if unknown:
        flag = unknown[0].partition("=")[0]
        nearest = difflib.get_close_matches(flag, parser._option_string_actions, n=1) if flag[:1] == "-" else []
        advice = f"Did you mean {nearest[0]}?" if nearest else f"See `{parser.prog} --help`."
        raise PSTError(f"unknown argument {flag}. {advice}")
    return args


def _set_up_output() -> None:
    """Write results as UTF-8 on every platform, and our messages to standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    logger = logging.getLogger("pst_hf")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
