"""Prints the tables of docs/speed.md."""

import argparse
import re
from importlib import import_module

import torch
import torch._dynamo

from dsp_plugins.cli.allocator import reuse_freed_memory

from . import inputs, timing

DEFAULT = (
    "operators",
    "layers",
    "networks",
    "growth",
    "scenes",
    "rooms",
    "surveys",
    "commands",
    "launches",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "groups", nargs="*", help=f"{', '.join(DEFAULT)} (the default), openmmlab, pyg, gpu"
)
parser.add_argument("--match", default="", metavar="PATTERN", help="only the rows that match")
parser.add_argument("--without", metavar="PATTERN", help="leave out the peers that match")
parser.add_argument("--rounds", type=int, default=5, help="the fewest rounds of a row (default 5)")
parser.add_argument("--list", action="store_true", help="name the rows, and run nothing")
parser.add_argument(
    "--warm-up", action="store_true", help="time nothing, but compile into the caches on disk"
)
parser.add_argument("--tiny", action="store_true", help="only check the code, on a few points")
args = parser.parse_args()

reuse_freed_memory()  # For the whole process, so that the peers gain from it as we do.
torch._dynamo.config.cache_size_limit = 64  # Or a peer with graph breaks would run uncompiled.
inputs.TINY = args.tiny
print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, on the {inputs.DEVICE}.")
print("Real clouds." if inputs.ROOT else "Generated clouds: set DSP_DATA for real ones.")
if args.tiny:
    print("The inputs are far smaller than the rows say, so the times mean nothing.")
for group in args.groups or DEFAULT:
    module = import_module(f"benchmarks.{group}")
    table = module if hasattr(module, "HEADING") else timing
    print(f"\n### {group}\n\n{table.HEADING}")
    for case in module.cases():
        if re.search(args.match, case.name):
            print(case.name if args.list else table.measure(case, args), flush=True)
