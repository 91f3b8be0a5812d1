"""The example notebook, in a real kernel."""

import html
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "docs" / "reviews_to_findings.ipynb"


def test_the_notebook_leads_from_a_frame_to_findings(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.data["text/html"] for output in outputs if "text/html" in output.get("data", {})]
    (page,) = (html.unescape(each) for each in shown if each.startswith("<iframe"))
    assert "Laptop reviews" in page
    assert "screen" in page
    assert any("polarity_score" in each for each in shown)
    assert "screen" in (tmp_path / "out" / "findings.csv").read_text(encoding="utf-8-sig")
