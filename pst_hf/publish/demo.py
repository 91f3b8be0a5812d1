"""A Gradio page to try a model, which nothing but this machine can reach and which tells nobody about it."""

import html
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pst_hf.data.options import ReadOptions
from pst_hf.data.sample import NEW_SENTENCES
from pst_hf.errors import PSTError
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.file_extraction import extract_file
from pst_hf.publish.pages import Highlight, pieces
from pst_hf.spans import without_surrogates

LOOPBACK = "127.0.0.1"

_FORMATS = {"CSV": ".csv", "JSON Lines": ".jsonl", "Parquet": ".parquet"}
_COLOURS = ("blue", "green", "yellow", "purple", "red", "teal", "orange", "pink")


def check_can_serve() -> None:
    if not find_spec("gradio"):
        raise PSTError("the demo needs Gradio. Install pst-hf with its extra `demo`.")


@contextmanager
def serving(extractor: Extractor, name: str, port: int | None = None) -> Iterator[str]:
    """Gives the page's address. Uploads and results are deleted on leaving."""
    with tempfile.TemporaryDirectory(prefix="pst-hf-demo-") as scratch:
        # Gradio reads both at import as well as later.
        os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "GRADIO_TEMP_DIR": scratch}
        import gradio as gr

        page = _build_page(extractor, name, Path(scratch))
        try:
            # Each is spelled out, because an environment variable would otherwise decide it.
            _, address, _ = page.launch(
                server_name=LOOPBACK,
                server_port=port,
                share=False,
                ssr_mode=False,
                mcp_server=False,
                run_history=False,
                enable_monitoring=False,
                footer_links=[],
                theme=gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"]),
                css=".gradio-container { max-width: 60rem !important; width: 100%; margin: 0 auto; }",
                prevent_thread_lock=True,
                quiet=True,
            )
        except OSError as error:
            raise PSTError(f"cannot serve on port {port or 7860} of {LOOPBACK}. Choose another --port.") from error
        try:
            yield address
        finally:
            page.close(verbose=False)


def _build_page(extractor: Extractor, name: str, scratch: Path) -> Any:
    import gradio as gr

    labels = extractor.task.labels

    def highlight(review: str | None) -> list[tuple[str, str | None]]:
        text = without_surrogates(review or "")
        found = [Highlight(term["start"], term["end"], term["label"]) for term in extractor([text])[0]]
        return [(part, term and term.kind) for part, term in pieces(text, found) if part]

    def extract(upload: str | None, text_column: str | None, output_format: str) -> tuple[str | None, str]:
        if not upload:
            return None, "Choose a file first."
        source = Path(upload)
        output = Path(tempfile.mkdtemp(dir=scratch), f"{source.stem}-terms{_FORMATS[output_format]}")
        try:
            extract_file(extractor, source, output, ReadOptions(text_column=(text_column or "").strip() or None))
        except (PSTError, OSError) as error:
            return None, str(error).replace(upload, source.name).replace("--text_column", "the field Text column")
        return str(output), "Done: one record for each row."

    with gr.Blocks(title="pst-hf demo", analytics_enabled=False) as page:
        gr.Markdown(
            f"<h1>Aspect terms</h1><p>The model is <b>{html.escape(name)}</b>. Nothing leaves this machine.</p>"
        )
        with gr.Tab("A review"):
            review = gr.Textbox(label="Review", lines=4, placeholder="Type or paste a review.", autofocus=True)
            colours = {label: _COLOURS[index % len(_COLOURS)] for index, label in enumerate(labels)}
            terms = gr.HighlightedText(
                label="Terms", elem_id="terms", color_map=colours, show_inline_category=len(labels) > 1
            )
            gr.Examples([[sentence] for sentence in NEW_SENTENCES], review, cache_examples=False)
            review.change(
                highlight, review, terms, trigger_mode="always_last", show_progress="hidden", concurrency_id="model"
            )
        with gr.Tab("A file"):
            upload = gr.File(label="Reviews: CSV, xlsx, JSON Lines, Parquet or text", elem_id="upload", height=170)
            with gr.Row():
                text_column = gr.Textbox(label="Text column", placeholder="Only if it is ambiguous")
                output_format = gr.Radio(list(_FORMATS), value="CSV", label="Format of the results")
            button = gr.Button("Extract", variant="primary")
            status = gr.Textbox(label="Status", interactive=False)
            results = gr.File(label="Results", elem_id="results", interactive=False, height=80)
            button.click(extract, [upload, text_column, output_format], [results, status], concurrency_id="model")
    return page
