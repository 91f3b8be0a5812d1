"""`pst-hf push`: upload a finished model."""

import argparse

from pst_hf.config import PSTConfig
from pst_hf.publish.hub import push


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a finished run's output_dir, `builtin`, or a folder that it was exported to")
    parser.add_argument("repo_id", help="the repository: NAME, or OWNER/NAME")
    parser.add_argument(
        "--hub_private_repo",
        nargs="?",
        const=True,
        default=True,
        metavar="true|false",
        help="whether the repository must be private (default: true)",
    )
    parser.add_argument("--license", help="the model's licence, as the Hub names it: apache-2.0, cc-by-nc-4.0, other")
    parser.add_argument("--widget_examples", nargs="+", metavar="TEXT", help="sentences to publish for the widget")


def run(args: argparse.Namespace) -> None:
    config = PSTConfig(
        hub_private_repo=args.hub_private_repo, license=args.license, widget_examples=args.widget_examples
    )
    print(
        push(
            args.model,
            args.repo_id,
            private=config.hub_private_repo,
            license=config.license,
            widget_examples=config.widget_examples,
        )
    )
