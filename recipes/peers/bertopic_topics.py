"""BERTopic's topics for a file of reviews, with its defaults. It needs `pip install bertopic`, and nothing of ours.

python recipes/peers/bertopic_topics.py reviews.csv --text_column review --output topics.json
"""

import argparse
import json
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from bertopic import BERTopic


def topics_of(file: Path, text_column: str) -> dict[str, object]:
    table = pd.read_json(file, lines=True) if file.suffix == ".jsonl" else pd.read_csv(file, keep_default_na=False)
    model = BERTopic()
    model.umap_model.random_state = 0
    topics, _ = model.fit_transform(table[text_column].astype(str).tolist())
    sizes = pd.Series(topics).value_counts()
    return {
        "version": version("bertopic"),
        "reviews": len(topics),
        "topics": len(sizes.drop(-1, errors="ignore")),
        "reviews_in_no_topic": int(sizes.get(-1, 0)),
        "largest": [
            [", ".join(word for word, _ in model.get_topic(topic)[:4] if word), int(size)]
            for topic, size in sizes.drop(-1, errors="ignore").head(10).items()
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="+")
    parser.add_argument("--text_column", default="text")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    args.output.write_text(json.dumps({file.stem: topics_of(file, args.text_column) for file in args.file}, indent=2))


if __name__ == "__main__":
    main()
