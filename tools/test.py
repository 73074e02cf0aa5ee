"""The same as `dsp test`."""

import sys

from dsp_plugins.cli import main

if __name__ == "__main__":
    main(["test", *sys.argv[1:]])
