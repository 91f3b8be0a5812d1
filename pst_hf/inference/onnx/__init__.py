"""Exporting a model to ONNX, and running it without torch."""
