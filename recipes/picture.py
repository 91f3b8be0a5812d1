"""Draw the README's picture of a page of findings. It needs Chromium.

    python recipes/picture.py docs/images/summary.png

Real reviews may not be passed on, so these are made up: model-written sentences about a food delivery app, drawn at
random at rates that change over a year. The built-in model reads them as it would any others.
"""

import datetime
import random
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

import pst_hf

# For each subject: its share of the reviews in each month, the usual rating, and the ways to say it.
SUBJECTS = [
    ([0] * 10 + [0.1, 0.2], 1, "My card keeps getting declined|It declines my card at checkout, though it works "
     "everywhere else|Tried three cards and every card was declined|My card gets declined since the last update"),
    ([0.05] * 8 + [0.15] * 4, 2, "The food arrived cold|My food was stone cold by the time it came|Our food is always "
     "cold when it arrives|Second time this week that the food has arrived cold"),
    ([0.08] * 12, 2, "Items were missing from my order|Half of my order was missing|There is always an item missing "
     "from the order"),
    ([0.18] * 7 + [0.05] * 5, 2, "The delivery is always late|The delivery was an hour late|Late delivery again"),
    ([0.05] * 12, 1, "Support never answers|Nobody from support replied to me|I got no answer from support"),
    ([0.05] * 12, 3, "The service fees are too high|The fees are far too high|Too many hidden fees"),
    ([0] * 3 + [0.16] * 2 + [0] * 7, 1, "The app crashes when I open it|It keeps crashing|It crashes all the time"),
    ([0.04] * 12, 4, "Please add a way to schedule orders|I wish I could schedule an order"),
    ([0.06] * 12, 1, "Worst app ever|Never again|Very disappointed"),
]  # fmt: skip
PRAISE = ["Very easy to use", "The couriers are so friendly", "Great choice of restaurants", "Love it"]


def made_up_review(rng: random.Random, number: int) -> dict[str, Any]:
    day = datetime.date(2025, 1, 1) + datetime.timedelta(rng.randrange(365))
    _, stars, ways = rng.choices(
        [*SUBJECTS, ([], 5, "|".join(PRAISE))],
        [*(rates := [shares[day.month - 1] for shares, _, _ in SUBJECTS]), 1 - sum(rates)],
    )[0]
    stars = min(5, max(1, stars + rng.choice([-1, 0, 0, 0, 1])))
    return {"id": number, "review": f"{rng.choice(ways.split('|'))}.", "date": str(day), "stars": stars}


def main() -> None:
    rng = random.Random(0)
    reviews = [made_up_review(rng, number) for number in range(2400)]
    summary = pst_hf.analyze(reviews, id="id", date="date", rating="stars", title="A made-up delivery app")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        summary.save(path := Path(folder, "findings.html"))
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 800})
        page.goto(path.as_uri())
        height = page.evaluate("document.querySelector('.card').getBoundingClientRect().bottom") - 2
        page.screenshot(path=sys.argv[1], full_page=True, clip={"x": 0, "y": 0, "width": 1000, "height": height})


if __name__ == "__main__":
    main()
