"""Turning off the usage reports that our dependencies send to their makers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


def opt_out_of_hub_telemetry() -> None:
    """Opt this process out of Hugging Face's reports. Call it before huggingface_hub and datasets are imported."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # transformers and hf_xet obey it too
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")


def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off. Every import of it goes through here."""
    with environment(ORT_DISABLE_TELEMETRY="1"):  # It is read once, on import, and holds for the whole process.
        import onnxruntime  # noqa: TID251
    onnxruntime.disable_telemetry_events()  # for Windows' own provider, and for a host that imported it first
    return onnxruntime


@contextmanager
def environment(**values: str) -> Iterator[None]:
    """Set environment variables for the length of a block."""
    previous = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(previous)
