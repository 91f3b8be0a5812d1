"""The page of findings, in a real browser."""

import re

import pytest

from pst_hf import summarize
from pst_hf.insights.page import evidence
from tests.insights.reviews import collapse, year_of_reviews

# For each element with text of its own, the colour of that text and the backgrounds from the root down to it.
COLOURS = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const paint = (...colours) => {
    for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
  };
  const behind = e => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : ["white"];
  return [...document.querySelectorAll("main :not(title)")]
    .filter(e => [...e.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim()))
    .map(e => [paint(...behind(e)), paint(getComputedStyle(e)[e instanceof SVGElement ? "fill" : "color"])]);
}"""


@pytest.fixture
def address(saved):
    return saved.as_uri()


def luminance(colour):
    linear = [c / 12.92 if (c := each / 255) <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for each in colour]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_a_problem_leads_to_its_whole_reviews_marked_and_as_text(page, address):
    page.goto(address)
    page.locator("#fix .name").first.click()
    assert page.locator("dialog li").count() == 20
    page.fill("dialog input", "HELLO")
    assert page.inner_text("dialog [role=status]") == "1 of 20 reviews"
    assert "<script>document.title" in page.inner_text("dialog li")
    assert page.inner_text("dialog mark") == "I can't upload photos."
    assert (page.title(), page.requested) == ("What the reviews say", [address])


def test_every_link_opens_as_many_reviews_as_it_stands_for(page, address, reviews):
    page.goto(address)
    opened = page.locator("a[data-reviews]").evaluate_all(
        "links => links.map(link => (link.click(), dialog.close(), [total, found.length]))"
    )
    assert len(opened) > 50
    assert all(claimed == found for claimed, found in opened)
    page.locator("#evidence .chart").last.get_by_text("Apr").click()
    assert page.inner_text("dialog [role=status]") == "18 reviews"
    assert all("April 2025" in each for each in page.locator("dialog li small").all_inner_texts())


def test_without_scripts_all_the_evidence_is_in_sight_and_prints(browser, address):
    with browser.new_context(java_script_enabled=False) as context:
        (page := context.new_page()).goto(address)
        page.emulate_media(media="print")
        card = page.locator(page.locator("#fix .name").first.get_attribute("href")).inner_text()
        assert "New since December 2025: in 33% (20 of 60)" in " ".join(card.split())
        assert "upload" in page.locator("#evidence .said li").first.inner_text()
        assert "--" not in page.inner_text("main")


def test_past_its_size_limit_the_page_holds_a_sample_and_says_so(page, summary, tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_CHARACTERS", 20_000)
    page.goto(summary.save(tmp_path / "small.html")[0].as_uri())
    assert re.search(r"the text of \d+ of the 720 reviews", page.inner_text("#about"))
    page.locator("#fix .name").first.click()
    assert page.inner_text("dialog [role=status]") == "20 reviews"
    page.click("#close")
    page.locator("#strengths .name").first.click()
    assert "has room for only" in page.inner_text("dialog [role=status]")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_a_contrast_of_4_5(page, address, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto(address)
    pairs = [sorted(map(luminance, pair)) for pair in page.evaluate(COLOURS)]
    assert min((lighter + 0.05) / (darker + 0.05) for darker, lighter in pairs) >= 4.5


def test_nothing_is_out_of_sight_at_any_width(page, address, tmp_path):
    rows = [row | {"team": f"Evening shift {row['id'] % 3}"} for row in year_of_reviews(300, rate=collapse)]
    wide = summarize(rows, by=["location", "team"], date="date", rating="stars").save(tmp_path / "wide.html")[0]
    for each in (address, wide.as_uri()):
        page.goto(each)
        for width in (360, 768, 820):
            page.set_viewport_size({"width": width, "height": 640})
            assert (
                max(page.locator("main *").evaluate_all("all => all.map(e => e.getBoundingClientRect().right)"))
                <= width
            )
