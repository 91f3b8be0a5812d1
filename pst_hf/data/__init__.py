"""Read labelled and raw files into records, and write records out."""
