"""Whether a run has the paper's design, without which its figures are not the paper's."""

# DifficultyPool.digest of the paper's export of the Item Response Warehouse pool.
IRW_DIGEST = "4d1ab455ac96772c8eb57823fb8a0ee2"
_EQC = {"preset": "published", "M": 20_000, "forms": 1}
_SAC = _EQC | {"M_pre": 20_000, "M_per_iter": 1000, "n_iter": 1000}
DESIGNS = {
    "feasibility": {"cells": 768, "forms": 1},
    "calibration": _SAC | {"cells": 768},
    "superpopulation": _SAC | {"cells": 384},
    "nodes": {"preset": "published", "cells": 84, "forms": 20},
    "steps": _SAC | {"cells": 60, "forms": 10},
    "sampling": _EQC | {"cells": 768, "replications": 1000},
    "recovery": _EQC | {"cells": 48, "replications": 200},
    "example": _EQC | {"cells": 1},
}


def list_deviations(results, study, runs):
    """List the ways in which one of the eight studies is not as the paper ran it."""
    deviations = []
    cells = len(runs.drop_duplicates(["study", "cell"]))
    for name in runs["study"].unique():
        resolved = results.studies[name]
        actual = resolved["settings"] | (resolved["simulate"] or {})
        actual |= {"cells": cells, "forms": resolved["forms"]}
        deviations += [
            f"{key} = {actual.get(key)} (paper: {value})"
            for key, value in DESIGNS[study].items()
            if actual.get(key) != value
        ]
        if "pool" in resolved["factors"]:
            irw = resolved["levels"]["pool"].get("irw")
            if irw is None:
                deviations.append("no Item Response Warehouse forms")
            elif irw["item_params"]["difficulty_params"]["pool"] != IRW_DIGEST:
                deviations.append("another pool of difficulties")
    return list(dict.fromkeys(deviations))
