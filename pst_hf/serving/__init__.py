"""Serving a model: the demo page, and the HTTP service."""
