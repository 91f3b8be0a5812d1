"""Made-up reviews of an app, which the real built-in model reads once for all the tests."""

import random

import pandas as pd
import pytest

import pst_hf

SAID = {
    "crash": ["The app keeps crashing.", "It crashes all the time.", "It crashes every time I open it."],
    "code": ["The verification code never arrives.", "I never get the verification code."],
    "photo": ["I can't upload photos.", "Photo uploads always fail.", "My photos won't upload."],
    "request": ["Please add a dark mode.", "I wish it had a dark mode."],
    "praise": ["The design is beautiful.", "I love the beautiful design."],
    "general": ["Worst app ever.", "Terrible app.", "I hate this app."],
}
HOSTILE = "😀 <b>Hi</b> </script><script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"


def app_reviews():
    """Crashes are steady, codes fail from March to May, and uploads fail in December, the last month."""
    rng, rows = random.Random(0), []
    for month in range(1, 13):
        counts = {"crash": 4, "code": 18 * (3 <= month <= 5), "photo": 20 * (month == 12), "request": 2, "general": 12}
        counts["praise"] = 60 - sum(counts.values())
        for kind, count in counts.items():
            for _ in range(count):
                stars = {"praise": 5, "request": 4}.get(kind, 1)
                day, phone = f"2025-{month:02}-{rng.randint(1, 28):02}", rng.choice(["Android", "iPhone"])
                rows.append([len(rows), kind, day, phone, stars, rng.choice(SAID[kind])])
    frame = pd.DataFrame(rows, columns=["id", "kind", "date", "phone", "stars", "review"])
    frame.loc[frame.query("kind == 'photo'").index[0], "review"] = f"{HOSTILE} Hello. I can't upload photos."
    return frame


@pytest.fixture(scope="session")
def reviews():
    return app_reviews()


@pytest.fixture(scope="session")
def analyze(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysis")
    columns = {"text_column": "review", "date": "date", "rating": "stars", "by": "phone", "id": "id"}
    return lambda frame, **flags: pst_hf.analyze(frame, output_dir=folder, **columns | flags)


@pytest.fixture(scope="session")
def summary(analyze, reviews):
    return analyze(reviews)


@pytest.fixture(scope="session")
def saved(summary, tmp_path_factory):
    """The path of the summary's page."""
    return summary.save(tmp_path_factory.mktemp("page") / "findings.html")[0]
