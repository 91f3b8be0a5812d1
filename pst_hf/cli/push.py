"""`pst-hf push`: upload a finished model."""

import argparse

from pst_hf.config import PSTConfig
from pst_hf.publish.hub import push


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a finished run's output_dir, `builtin`, or a folder that it was exported to")
    add("repo_id", help="the repository: NAME, or OWNER/NAME")
    add("--hub_private_repo", nargs="?", const=True, default=True, metavar="true|false", help="false publishes it")
    add("--license", help="the model's licence, as the Hub names it: apache-2.0, cc-by-nc-4.0, other")
    add("--widget_examples", nargs="+", metavar="TEXT", help="sentences to publish for the widget")


def run(args: argparse.Namespace) -> None:
    config = PSTConfig(**{name: getattr(args, name) for name in ("hub_private_repo", "license", "widget_examples")})
    print(push(args.model, args.repo_id, private=config.hub_private_repo, config=config))
