"""The machinery of a run: stages that are done once, and what the run says and stores."""
