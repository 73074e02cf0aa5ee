"""The table that ``dsp ablate`` prints: each row's scores, and its paired difference."""

from collections.abc import Mapping, Sequence
from statistics import mean, median, stdev
from typing import NamedTuple


class Run(NamedTuple):
    """The test scores of one run, and its training time unless it was interrupted."""

    scores: dict[str, float]
    seconds: float | None


def format_report(
    title: str, runs: Mapping[str, Sequence[Run]], published: Sequence[float | None] | None = None
) -> str:
    """Compares each row with the first, seed by seed, on the evaluator's first score."""
    from ..plots.tables import format_table

    baseline, *others = runs.values()
    names = list(baseline[0].scores)
    columns: dict[str, list] = {
        f"ours: {name}": [_summary([run.scores[name] for run in row]) for row in runs.values()]
        for name in names
    }
    pairs = [list(zip(row, baseline, strict=True)) for row in others]
    heading = f"change in {names[0]}" + " (95% interval)" * (len(baseline) > 1)
    columns[heading] = [None] + [
        _change([run.scores[names[0]] - base.scores[names[0]] for run, base in row])
        for row in pairs
    ]
    columns["training time"] = [None, *map(_time_ratio, pairs)]
    if published is not None:
        columns["paper: accuracy on ModelNet40"] = list(published)
    return format_table(title, list(runs), columns)


def _summary(scores: list[float]) -> str:
    return f"{mean(scores):.1f}" + (f" ± {stdev(scores):.1f}" if len(scores) > 1 else "")


def _change(differences: list[float]) -> str:
    """The mean, with Student's interval for it."""
    from scipy.stats import t

    centre, count = mean(differences), len(differences)
    if count == 1:
        return f"{centre:+.1f}"
    margin = t.ppf(0.975, count - 1) * stdev(differences) / count**0.5
    return f"{centre:+.1f} ({centre - margin:+.1f} to {centre + margin:+.1f})"


def _time_ratio(pairs: list[tuple[Run, Run]]) -> str | None:
    """It is a median, as the very first run also compiles the kernels."""
    ratios = [run.seconds / base.seconds for run, base in pairs if run.seconds and base.seconds]
    return f"{median(ratios):.2f}×" if ratios else None
