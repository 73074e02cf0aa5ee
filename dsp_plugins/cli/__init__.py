"""The ``dsp`` command. Its modules import torch only once their command runs."""

import argparse
import atexit
import os
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import InputError
from . import ablate, config, doctor, export, inspect, predict, score, test, train, weights


def run_as_program() -> None:
    """Runs :func:`main` in a process that ends with it."""
    has_predicted = False

    @atexit.register  # The first to be registered runs last.
    def skip_teardown() -> None:
        """Freeing torch's and PyG's modules one by one would take a fifth of a short run."""
        if has_predicted:
            sys.stdout.flush()
            os._exit(0)

    main()
    has_predicted = sys.argv[1] == "predict"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="dsp", description="DSPoint and DTNet on point clouds.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (train, test, predict, score, inspect, export, config, weights, ablate, doctor):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    args = parser.parse_args(argv)
    try:
        args.run(args)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
