"""Encoders as transformers gives them, and what makes them fast."""
