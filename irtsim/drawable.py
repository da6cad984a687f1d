"""`plot()` for results. The import is lazy, so the mathematics loads no plotting code."""

from typing import Any

lazy from matplotlib.figure import Figure

lazy from irtsim.plots.result_plots import draw_figure


class Drawable:
    def plot(self, *arguments: Any, **keywords: Any) -> Figure:
        """Return a matplotlib figure of this. A SAC result takes `type`: both, c or rho."""
        return draw_figure(self, *arguments, **keywords)
