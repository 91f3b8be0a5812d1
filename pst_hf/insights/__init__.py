"""Summarizing what reviews talk about."""
