"""The `pst-hf` command: argument parsing and printing only. Nothing here is public Python API."""
