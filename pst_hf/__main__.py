import sys

from pst_hf.cli.main import main

sys.exit(main())
