"""Draw the README's picture of a page of findings. It needs Chromium.

    python recipes/picture.py docs/images/summary.png

Real reviews may not be passed on, so these are made up: sentences of the starter corpus with its own labels, random
places and dates, ratings that follow the polarities, and a decline of the service planted at one place.
"""

import datetime
import random
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from pst_hf import summarize
from pst_hf.data.starter import read_corpus
from pst_hf.text.spans import Record, Term

LOCATIONS = ("Airport", "Downtown", "Harbour", "Old Town", "University")
SERVICE = {"service", "staff", "server", "waiter", "waitress"}
THEMES = ["food", "service", "drinks", "prices", "atmosphere"]
STARS = {"negative": -0.7, "neutral": 0, "positive": 0.4}


def made_up_review(rng: random.Random, sentences: list[Record], poor_service: list[Record]) -> dict[str, Any]:
    location, day = rng.choice(LOCATIONS), datetime.date(2025, 1, 1) + datetime.timedelta(rng.randrange(365))
    chosen = rng.sample(sentences, 3)
    if location == "Airport" and day.month >= 9 and rng.random() < 0.4:
        chosen[0] = rng.choice(poor_service)
    text = ""
    terms: list[Term] = []
    for sentence in chosen:
        terms += [t | {"start": t["start"] + len(text), "end": t["end"] + len(text)} for t in sentence["terms"]]
        text += sentence["text"] + "\n"
    stars = min(5, max(1, round(rng.gauss(3.8, 0.5) + sum(STARS[term["polarity"]] for term in terms))))
    return {"text": text, "terms": terms, "location": location, "date": str(day), "stars": stars}


def main() -> None:
    rng, sentences = random.Random(0), read_corpus(["restaurants", "cafes_and_bars"])
    poor_service = [
        each for each in sentences if any(t["text"] in SERVICE and t["polarity"] == "negative" for t in each["terms"])
    ]
    reviews = [made_up_review(rng, sentences, poor_service) for _ in range(1500)]
    summary = summarize(reviews, by="location", date="date", rating="stars", themes=THEMES, title="Five restaurants")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        summary.save(path := Path(folder, "findings.html"))
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 800})
        page.goto(path.as_uri())
        height = page.evaluate("document.querySelector('#finding-1').getBoundingClientRect().bottom") + 16
        page.screenshot(path=sys.argv[1], full_page=True, clip={"x": 0, "y": 0, "width": 1000, "height": height})


if __name__ == "__main__":
    main()
