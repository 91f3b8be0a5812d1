"""How a run on the built-in sample ends: with its model at work."""

from pathlib import Path

from pst_hf import Extractor, analyze
from pst_hf.config import PSTConfig
from pst_hf.data.sample import NEW_SENTENCES, UNLABELED_FILE
from pst_hf.models import builtin
from pst_hf.models.folder import REPORT, RunFolder

FINDINGS = "findings"
SUFFIXES = ("html", "csv", "json", "themes.txt", "counts.csv", "problems.csv")


def show_at_work(model: Path, config: PSTConfig, encoder: str) -> None:
    """Print the terms of some new sentences, and the paths of the pages to open."""
    extractor = Extractor.from_pretrained(model, use_cpu=config.use_cpu)
    print("\nIn sentences that it has not seen:")
    for sentence, terms in zip(NEW_SENTENCES, extractor(NEW_SENTENCES), strict=True):
        shown = [f"{term['text']} ({term['polarity']})" if "polarity" in term else term["text"] for term in terms]
        print(f"  {sentence}\n    -> {', '.join(shown) or '(no terms)'}")
    print(f"\nHow the training went: {model / REPORT}")
    if builtin.is_builtin(encoder):  # Themes download an encoder, and a user who names their own may be offline.
        RunFolder(model).claim(*(f"{FINDINGS}.{suffix}" for suffix in SUFFIXES))
        summary = analyze(UNLABELED_FILE, model=model, title="Made-up laptop reviews", use_cpu=config.use_cpu)
        summary.save(page := model / f"{FINDINGS}.html")
        print(f"What the sample's reviews praise and complain about: {page}")
