"""Serving a model on this machine."""
