"""Launching the demo on loopback, with Gradio's sharing and analytics off."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pst_hf.errors import PSTError
from pst_hf.inference.extractor import Extractor
from pst_hf.serving.server import LOOPBACK
from pst_hf.utils.telemetry import environment


@contextmanager
def serving(extractor: Extractor, name: str, port: int | None = None, language: str | None = None) -> Iterator[str]:
    """Serve the page, and yield its address. Uploads and results are deleted on leaving."""
    with (
        tempfile.TemporaryDirectory(prefix="pst-hf-demo-") as scratch,
        # Gradio reads the first two at import as well as later, and would set the third for good.
        environment(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=scratch, HF_HUB_DISABLE_TELEMETRY="True"),
    ):
        import gradio as gr

        from pst_hf.serving.demo_page import CSS, build_page

        page = build_page(extractor, name, language, Path(scratch))
        try:
            # Gradio would take any of these that is left out from an environment variable.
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
                css=CSS,
                prevent_thread_lock=True,
                quiet=True,
            )
        except OSError as error:
            raise PSTError(f"cannot serve on port {port or 7860} of {LOOPBACK}. Choose another --port.") from error
        try:
            yield address
        finally:
            page.close(verbose=False)
