import argparse
import re
from importlib import import_module

import torch

from . import inputs, timing

DEFAULT = ("operators", "layers", "networks", "growth", "commands")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("groups", nargs="*", help=f"{', '.join(DEFAULT)} (the default), openmmlab, gpu")
parser.add_argument("--match", default="", help="time only the rows that match this pattern")
args = parser.parse_args()

print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, on the {inputs.DEVICE}.")
print("Real clouds." if inputs.ROOT else "Generated clouds: set DSP_DATA for real ones.")
for group in args.groups or DEFAULT:
    module = import_module(f"benchmarks.{group}")
    if group == "commands":
        heading, rows = module.HEADING, module.rows()
    else:
        chosen = (case for case in module.cases() if re.search(args.match, case.name))
        heading, rows = timing.HEADING, map(timing.measure, chosen)
    print(f"\n### {group}\n\n{heading}")
    for row in rows:
        print(row, flush=True)
