"""The same as `dsp train`."""

import sys

from dsp_plugins.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
