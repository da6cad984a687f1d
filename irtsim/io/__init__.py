"""Item tables, difficulty pools and abilities in; calibrated items and simulated data out."""

from irtsim.io.booklets import read_booklets
from irtsim.io.items import read_items
from irtsim.io.samples import read_abilities, read_pool
from irtsim.io.write import escape_csv_text, write_data, write_dataset, write_items

__all__ = [
    "escape_csv_text",
    "read_abilities",
    "read_booklets",
    "read_items",
    "read_pool",
    "write_data",
    "write_dataset",
    "write_items",
]
