import argparse
import re
from importlib import import_module

import torch

from . import inputs
from .timing import HEADING, measure

GROUPS = ("operators", "networks")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)} (default: all)")
parser.add_argument("--match", default="", help="time only the rows that match this pattern")
args = parser.parse_args()

print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, on the {inputs.DEVICE}.")
print("Real clouds." if inputs.ROOT else "Generated clouds: set DSP_DATA for real ones.")
for group in args.groups or GROUPS:
    print(f"\n### {group.capitalize()}\n\n{HEADING}")
    for case in import_module(f"benchmarks.{group}").cases():
        if re.search(args.match, case.name):
            print(measure(case), flush=True)
