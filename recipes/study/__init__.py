"""The parts of recipes/experiments.py."""
