import random

import numpy as np

from irtsim import Estimate


def analyse(data):
    score = data.responses.mean(axis=1)
    return {
        "score": Estimate(score.mean(), truth=0.5, se=score.std() / len(score) ** 0.5),
        "agreement": score @ data.theta + data.cell.get("shift", 0),
        "difficulty": data.items.beta[0],
        "noise": data.rng.normal() + np.random.rand() + random.random(),  # noqa: NPY002
    }
