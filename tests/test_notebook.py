"""The example notebook, in a real kernel, with a tiny encoder in place of the default."""

import html
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "docs" / "reviews_to_findings.ipynb"
STEPS = {"starter": 150, "student": 2, "finetune": 2}


def test_the_notebook_leads_from_a_frame_to_findings(tiny_encoder, tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    quick = {"model_name_or_path": str(tiny_encoder), "time_budget": None, "learning_rate": 5e-3, "num_threads": 1}
    quick |= {"max_unlabeled_samples": 40, "stages": {name: {"max_steps": count} for name, count in STEPS.items()}}
    parameters.source += f"\nimport dataclasses\nconfig = dataclasses.replace(config, **{quick!r})"
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.data["text/html"] for output in outputs if "text/html" in output.get("data", {})]
    (page,) = (html.unescape(each) for each in shown if each.startswith("<iframe"))
    assert "Laptop reviews" in page
    assert "screen" in page
    assert any("polarity_score" in each for each in shown)
    assert "screen" in (tmp_path / "out" / "findings.csv").read_text(encoding="utf-8-sig")
