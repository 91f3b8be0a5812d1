"""The demo's Gradio page: a tab that highlights the terms of a review, and a tab that extracts from a file."""

import html
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import gradio as gr

from pst_hf.data.files.columns import column_names, find_column
from pst_hf.data.files.detect import read_table
from pst_hf.data.files.table import ROWS_EXAMINED, Reading, ReadOptions, counted
from pst_hf.data.sample import NEW_SENTENCES
from pst_hf.errors import PSTError
from pst_hf.inference.extractor import Extractor
from pst_hf.inference.file_extraction import extract_file
from pst_hf.serving.settings import LOOPBACK
from pst_hf.text.language import language_name, language_warning
from pst_hf.text.spans import Term, without_surrogates
from pst_hf.text.tags import split_class, term_class

CSS = """
.gradio-container { max-width: 60rem !important; width: 100%; margin: 0 auto; }
#results .empty { min-height: 5rem; }
#terms .textfield, #terms .line-break { display: block; }
#terms * { word-break: normal; overflow-wrap: anywhere; }
"""

_FORMATS = {"CSV": ".csv", "JSON Lines": ".jsonl", "Parquet": ".parquet"}
_COLOURS = ("blue", "green", "yellow", "purple", "red", "teal", "orange", "pink")
_POLARITY_COLOURS = {"positive": "green", "negative": "red", "neutral": "blue"}
# Below this probability a polarity is shown as unsure.
_SURE_POLARITY = 0.7
# The control that stands for each flag of `extract`.
_CONTROLS = {"--text_column": "Text columns", "--encoding": "Encoding", "--skip_invalid": "Skip broken rows"}


def launch(extractor: Extractor, name: str, language: str | None, scratch: Path, port: int | None) -> gr.Blocks:
    """Serve the page on loopback, from a thread of its own. Results are written under `scratch`."""
    with gr.Blocks(title="pst-hf demo", analytics_enabled=False) as page:
        model = f"The model is <b>{html.escape(name)}</b>."
        gr.Markdown(f"<h1>Aspect terms</h1><p>{model} Nothing leaves this machine.</p>")
        with gr.Tab("A review"):
            _review_tab(extractor, language)
        with gr.Tab("A file"):
            _file_tab(page, FileJobs(extractor, language, scratch))
    # Gradio would take any of these that is left out from an environment variable.
    off: Any = dict.fromkeys(["share", "ssr_mode", "mcp_server", "run_history", "enable_monitoring"], False)
    theme = gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"])
    look: Any = {"theme": theme, "css": CSS, "footer_links": []}
    try:
        page.launch(server_name=LOOPBACK, server_port=port, prevent_thread_lock=True, quiet=True, **off, **look)
    except OSError as error:
        raise PSTError(f"cannot serve on port {port or 7860} of {LOOPBACK}. Choose another --port.") from error
    return page


def _review_tab(extractor: Extractor, language: str | None) -> None:
    def read(review: str | None) -> Iterator[tuple[Any, str]]:
        yield gr.skip(), "Reading the review…"
        text = without_surrogates(review or "")
        yield describe_review(text, extractor([text])[0], language)

    classes, colours = extractor.task.classes, dict[str, str]()
    for index, name in enumerate(classes):
        polarity = split_class(name, extractor.task.polarities)[1]
        colours |= {name: _POLARITY_COLOURS.get(polarity, _COLOURS[index % len(_COLOURS)]), f"{name}?": "#6b7280"}
    review = gr.Textbox(label="Review", lines=4, placeholder="Type or paste a review.", autofocus=True)
    terms = gr.HighlightedText(
        label="Terms", elem_id="terms", color_map=colours, show_inline_category=len(classes) > 1
    )
    notes = gr.Textbox(label="Notes", elem_id="notes", interactive=False, lines=2, max_lines=10)
    gr.Examples([[sentence] for sentence in NEW_SENTENCES], review, cache_examples=False)
    review.change(read, review, [terms, notes], trigger_mode="always_last", show_progress="hidden")


def describe_review(text: str, terms: list[Term], language: str | None) -> tuple[dict[str, Any], str]:
    """Return a review with its terms, as `HighlightedText` takes them, and the notes to show below it."""
    notes = [f"Found {counted(len(terms), 'term')}." if terms else "Found no terms in this review."]
    if language and language_warning([text], language, "the review"):
        notes.append(f"The review does not seem to be in {language_name(language)}, so the terms may be wrong.")
    entities = []
    for term in terms:
        if is_unsure := (score := term.get("polarity_score", 1)) < _SURE_POLARITY:
            notes.append(f"The polarity of “{term['text']}” is unsure: {score:.0%} {term['polarity']}.")
        entities.append({"start": term["start"], "end": term["end"], "entity": term_class(term) + "?" * is_unsure})
    return {"text": text, "entities": entities}, "\n".join(notes) if text.strip() else ""


def _file_tab(page: gr.Blocks, jobs: "FileJobs") -> None:
    upload = gr.File(label="Reviews: CSV, xlsx, JSON Lines, Parquet or text", elem_id="upload", height=170)
    with gr.Row():
        columns = gr.Textbox(
            label=_CONTROLS["--text_column"], placeholder="Found automatically, or names such as: pros, cons", lines=2
        )
        encoding = gr.Textbox(label=_CONTROLS["--encoding"], placeholder="Found automatically, or a name such as gbk")
    with gr.Row():
        output_format = gr.Radio(list(_FORMATS), value="CSV", label="Format of the results")
        skip_invalid = gr.Checkbox(label=_CONTROLS["--skip_invalid"], info="A broken row otherwise stops the file.")
    button = gr.Button("Extract", variant="primary")
    status = gr.Textbox(label="Status", elem_id="status", interactive=False, lines=3, max_lines=20)
    results = gr.File(label="Results", elem_id="results", interactive=False, height=80)
    inputs = [upload, columns, encoding, skip_invalid, output_format]
    button.click(lambda: None, None, results, show_progress="hidden").then(
        jobs.run, inputs, [results, status], show_progress_on=status
    )
    upload.change(jobs.abandon, show_progress="hidden").then(
        lambda: (None, ""), None, [results, status], show_progress="hidden"
    )
    page.unload(jobs.abandon)


class _AbandonedError(Exception):
    """The user has chosen another file, or closed the page."""


@dataclass
class FileJobs:
    """Runs the extractions of the file tab. Each browser tab has at most one: a new one stops the last."""

    extractor: Extractor
    language: str | None
    scratch: Path
    _wanted: dict[str | None, Path] = field(default_factory=dict)

    def abandon(self, request: gr.Request) -> None:
        self._wanted.pop(request.session_hash, None)

    def run(
        self,
        upload: str | None,
        columns: str | None,
        encoding: str | None,
        skip_invalid: bool,
        output_format: str,
        request: gr.Request,
        progress: gr.Progress = gr.Progress(),  # noqa: B008 (Gradio looks for it in the default)
    ) -> Any:
        """Extract from an upload. Return the file of results, if there is one, and the status to show."""
        if not upload:
            return None, "Choose a file first."
        source = Path(upload)
        output = Path(tempfile.mkdtemp(dir=self.scratch), f"{source.stem}-terms{_FORMATS[output_format]}")
        self._wanted[request.session_hash] = output

        def report(done: int, total: int) -> None:
            if self._wanted.get(request.session_hash) != output:
                raise _AbandonedError
            progress((done, total), desc="Extracting", unit="rows")

        progress(0, desc="Reading the file")
        options = ReadOptions(encoding=(encoding or "").strip() or None, skip_invalid=skip_invalid)
        try:
            options = replace(options, text_column=_text_columns(columns or "", source, options))
            rows, messages = extract_file(self.extractor, source, output, options, self.language, report)
            report(rows, rows)
        except _AbandonedError:
            return gr.skip()
        except (PSTError, OSError) as error:
            return None, _for_the_page(str(error), source)
        return str(output) if rows else None, _for_the_page("\n".join(messages), source)


def _text_columns(typed: str, source: Path, options: ReadOptions) -> list[str] | None:
    """Split the typed names at line breaks, and at commas too unless the file has a column with that whole name."""
    rows = islice(read_table(source, Reading(source.name, options)).entries, ROWS_EXAMINED) if "," in typed else ()
    columns = column_names(row for _, row in rows)
    lines = [[line] if find_column(columns, line) else line.split(",") for line in typed.splitlines()]
    return [name.strip() for names in lines for name in names if name.strip()] or None


def _for_the_page(message: str, source: Path) -> str:
    """Reword a message of the command: the upload goes by its own name, and a flag by the name of its control."""
    message = message.replace(str(source), source.name)
    return re.sub("|".join(_CONTROLS), lambda flag: f"“{_CONTROLS[flag[0]]}”", message)
