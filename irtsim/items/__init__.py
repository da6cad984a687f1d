"""Fixed forms, and the generators that draw new ones."""

from irtsim.items.bank import ItemBank
from irtsim.items.generator import ItemGenerator, ModelName
from irtsim.items.params import ItemParams, Source
from irtsim.items.pool import DifficultyPool
from irtsim.items.simulate import ItemSample, sim_item_params

__all__ = [
    "DifficultyPool",
    "ItemBank",
    "ItemGenerator",
    "ItemParams",
    "ItemSample",
    "ModelName",
    "Source",
    "sim_item_params",
]
