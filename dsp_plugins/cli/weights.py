"""Print the card of a shipped model. With no name, list them."""

import argparse

from ..weights import shipped_weights


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", choices=shipped_weights())


def run(args: argparse.Namespace) -> None:
    if args.name is None:
        print(*shipped_weights(), sep="\n")
    else:
        print(shipped_weights()[args.name].with_suffix(".md").read_text(encoding="utf-8"), end="")
