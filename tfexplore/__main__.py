"""The entry point for `python -m tfexplore`."""

import sys

from tfexplore.cli import main

sys.exit(main())
