"""Draws a run's figures as one picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from bench.report import Figures, shown

_COLUMNS = 2
_OURS, _THEIRS, _INK = "#3563d8", "#aab1bd", "#30343b"


def draw(all_figures: Sequence[Figures], path: Path) -> None:
    rows = -(-len(all_figures) // _COLUMNS)
    picture = Figure(figsize=(12, 1.5 * rows + 0.3), layout="constrained")
    for number, figures in enumerate(all_figures, 1):
        panel = picture.add_subplot(rows, _COLUMNS, number)
        colours = [_OURS if name.startswith("Compass") else _THEIRS for name in figures.values]
        bars = panel.barh(list(figures.values), list(figures.values.values()), color=colours)
        labels = [f"{shown(value)} {figures.unit}" for value in figures.values.values()]
        panel.bar_label(bars, labels, padding=4, fontsize=9, color=_INK)
        panel.set_title(figures.title, loc="left", fontsize=10, fontweight="bold", color=_INK)
        panel.set_xlim(0, 1.4 * max(figures.values.values()))
        panel.invert_yaxis()
        panel.set_xticks([])
        panel.tick_params(length=0, labelsize=9, labelcolor=_INK)
        panel.spines[:].set_visible(False)
    picture.savefig(path, dpi=90)
