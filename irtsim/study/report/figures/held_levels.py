"""A figure states the levels that it holds fixed, since a saved file has no caption."""

from matplotlib.figure import Figure

from irtsim.plots import labels

_CHARACTERS_PER_INCH = 11


def append_held_levels(axis_label: str, held_levels: str, figure: Figure) -> str:
    """Return `axis_label` with `held_levels`, if any, below it and wrapped to `figure`'s width."""
    if not held_levels:
        return axis_label
    line_length = int(_CHARACTERS_PER_INCH * figure.get_figwidth())
    return f"{axis_label}\n{labels.wrap_heading(f'Held fixed: {held_levels}', line_length)}"
