"""The page of findings, in a real browser."""

import pytest

from pst_hf import summarize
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


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    path = tmp_path_factory.mktemp("findings") / "findings.html"
    summarize(year_of_reviews(rate=collapse), by="location", date="date", rating="stars").save(path)
    return path.as_uri()


def luminance(colour):
    linear = [c / 12.92 if (c := each / 255) <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for each in colour]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_a_finding_leads_to_its_chart_and_to_complaints_from_its_place_and_time(page, address):
    page.goto(address)
    evidence = page.locator(page.locator("#findings li a").first.get_attribute("href"))
    heights = [point.bounding_box()["y"] for point in evidence.locator("circle").all()]
    assert max(heights[-2:]) < min(heights[:-4])
    quotes = evidence.locator(".said li").all_inner_texts()
    assert quotes
    for quote in quotes:
        assert "service was awful" in quote and "Airport" in quote and "★" in quote
        assert any(month in quote for month in ("September", "October", "November", "December"))
    assert page.locator("#segments .marked").count() == 1
    assert all(page.locator(link.get_attribute("href")).count() == 1 for link in page.locator("a").all())
    assert "--" not in page.text_content("main")
    assert page.requested == [address]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_a_contrast_of_4_5(page, address, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto(address)
    pairs = [sorted(map(luminance, pair)) for pair in page.evaluate(COLOURS)]
    assert min((lighter + 0.05) / (darker + 0.05) for darker, lighter in pairs) >= 4.5


def test_nothing_is_out_of_sight_on_a_phone(page, address):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    edges = page.locator("main *").evaluate_all("all => all.map(e => e.getBoundingClientRect()).map(r => r.right)")
    assert max(edges) <= 360
    assert page.locator("#ranking td.mean").first.is_visible()
