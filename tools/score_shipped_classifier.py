"""Prints the scores in the card of dspoint-modelnet40, through load_predictor."""

import argparse

import numpy as np

from dsp_plugins import load_predictor
from dsp_plugins.data import EitherWayUp, ModelNet
from dsp_plugins.plots.tables import format_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of ModelNet40")
    parser.add_argument("--checkpoint", default="dspoint-modelnet40", help="another checkpoint")
    args = parser.parse_args()
    predictor, shapes = load_predictor(args.checkpoint), ModelNet(args.data, "test")
    both_ways, truth = EitherWayUp(shapes), shapes.labels.numpy()
    columns = {}
    for name, first, up in (("z up", 0, None), ("y up", 1, None), ("z up, stated", 0, "z")):
        clouds = (both_ways[index].pos for index in range(first, len(both_ways), 2))
        is_right = np.array([predictor(cloud, up=up).labels for cloud in clouds]) == truth
        by_class = 100 * np.bincount(truth, is_right) / np.bincount(truth)
        columns[name] = [*by_class, by_class.mean(), 100 * is_right.mean()]
    print(format_table("Accuracy", [*shapes.classes, "class mean", "overall"], columns))


if __name__ == "__main__":
    main()
