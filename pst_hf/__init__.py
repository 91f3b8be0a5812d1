"""Aspect term extraction by progressive self-training with a discriminator."""

__version__ = "0.1.0"
