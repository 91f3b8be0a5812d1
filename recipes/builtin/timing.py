"""Time a first `analyze` against the stock pipeline and BERTopic, and on ten times the reviews. Linux only.

python -m builtin.timing yelp_restaurants.jsonl --bertopic_python VENV/bin/python --output results/first_answer.json
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import machine, measured_process
from pst_hf.utils.files import write_json

# Only its time counts, so the head may be untrained. It is the plain call, which is the faster one on whole reviews.
STOCK = """
import json, sys
from transformers import pipeline
encoder = "sentence-transformers/all-MiniLM-L12-v2"
tag = pipeline("token-classification", encoder, aggregation_strategy="first", stride=32)
tag.model.classifier.bias.data[0] += 100
tag([json.loads(line)["text"] for line in open(sys.argv[1])], ignore_labels=["LABEL_0"])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="JSON Lines with `text` and `stars`.")
    parser.add_argument("--reviews", type=int, default=1500)
    parser.add_argument("--most", type=int, default=6000, help="This many are timed against a tenth of them.")
    parser.add_argument("--bertopic_python", required=True, help="The Python of an environment with BERTopic.")
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args()
    lines, bertopic = arguments.file.read_bytes().splitlines(), Path(__file__).parents[1] / "peers/bertopic_topics.py"
    with TemporaryDirectory() as folder:

        def first(count: int) -> Path:
            (file := Path(folder, f"{count}.jsonl")).write_bytes(b"\n".join(lines[:count]))
            return file

        def analyze(count: int) -> list[object]:
            page = Path(folder, f"page-{count}.html")
            return [sys.executable, "-m", "pst_hf", "analyze", first(count), "--rating", "stars", "--output", page]

        count, topics = arguments.reviews, Path(folder, "topics.json")
        commands = {
            f"analyze {count}": analyze(count),
            f"pipeline {count}": [sys.executable, "-c", STOCK, first(count)],
            f"bertopic {count}": [arguments.bertopic_python, bertopic, first(count), "--output", topics],
            **{f"analyze {each}": analyze(each) for each in (arguments.most // 10, arguments.most)},
        }
        runs = {}
        for name, command in commands.items():
            runs[name] = measured_process(*command)
            print(name, runs[name], file=sys.stderr)
    write_json(arguments.output, {"machine": machine(), "file": arguments.file.name, "runs": runs})


if __name__ == "__main__":
    main()
