"""Made-up extracted reviews, in which a test knows what is to be found."""

import datetime
import random

from pst_hf.text.spans import make_term

TOPICS = ("service", "food", "price", "decor")
LOCATIONS = ("Airport", "Docks", "Harbour", "Mall", "Station")
FIRST_LATE_MONTH = 9
WORDS = {"negative": "awful", "positive": "great", "neutral": "there", None: "there"}


def review(*opinions, **fields):
    """A review with a sentence for each pair of a term and its polarity."""
    text, terms = "", []
    for term, polarity in opinions:
        start = len(text := text + "The ")
        text += f"{term} was {WORDS[polarity]}. "
        terms.append(make_term(text, start, start + len(term)) | ({"polarity": polarity} if polarity else {}))
    return {"text": text.strip() or "We came on a Monday.", "terms": terms, **fields}


def numbered(rows):
    """Give each review a text of its own, since whole rows that repeat count once."""
    return [row | {"text": f"{row['text']} Visit {number}."} for number, row in enumerate(rows)]


def year_of_reviews(size=1500, seed=0, rate=lambda topic, location, month: 0.15):
    """Reviews that complain at the given rates. A complaint about service costs two stars, and no other costs any."""
    rng, rows = random.Random(seed), []
    for number in range(size):
        location, month = rng.choice(LOCATIONS), rng.randint(1, 12)
        opinions = [
            (topic, "negative" if draw < rate(topic, location, month) else "positive")
            for topic in TOPICS
            if (draw := rng.random()) < rate(topic, location, month) or draw > 0.75
        ]
        stars = rng.choice([4, 5]) - 2 * (("service", "negative") in opinions)
        day = datetime.date(2025, month, rng.randint(1, 28))
        rows.append(review(*opinions, id=number, location=location, date=str(day), stars=stars))
    return numbered(rows)


def collapse(topic, location, month):
    return 0.7 if (topic, location) == ("service", "Airport") and month >= FIRST_LATE_MONTH else 0.15
