"""Train an aspect term extractor: `accelerate launch recipes/pst.py`. The flags are those of `pst-hf train`."""

import sys

from pst_hf.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
