"""Where a model's ONNX graphs are, and whether they were made from the weights that it has now."""

import mmap
from pathlib import Path

from pst_hf.utils.files import file_hash

# The names that Transformers.js and Optimum look for.
GRAPHS = {"onnx": "onnx/model.onnx", "onnx-int8": "onnx/model_quantized.onnx"}
WEIGHTS = "model.safetensors"


def weights_mark(weights: Path) -> str:
    """Hash the weights into the mark that a graph made from them carries in its metadata."""
    return f"pst-hf weights {file_hash(weights)}"


def has_mark(graph: Path, mark: str) -> bool:
    """Search a graph's bytes for the mark, which needs neither `onnx` nor the time to load the graph."""
    if not graph.is_file() or not graph.stat().st_size:
        return False
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(mark.encode()) >= 0


def current_exports(folder: Path) -> list[str]:
    """List the graphs in the folder that match its weights."""
    present = [name for name in GRAPHS.values() if (folder / name).is_file()]
    if not present or not (folder / WEIGHTS).is_file():
        return []
    mark = weights_mark(folder / WEIGHTS)
    return [name for name in present if has_mark(folder / name, mark)]
