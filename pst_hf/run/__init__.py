"""A training run: its data, plan, engine, folder and results."""
