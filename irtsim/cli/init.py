"""`irtsim init`: write a study file to start from."""

import json
import re
from pathlib import Path

import click

from irtsim.errors import InputError

TEMPLATE = """\
# Run this with `irtsim run FILE`; add -n to see what would be computed.
# Edit it and run it again at any time: only new rows are computed.
name: {name} # outputs go to results/NAME/
seed: 42

# Calibrator arguments that are the same in every cell.
settings:
  latent_shape: normal # or skew_pos, bimodal, heavy_tail, ...

# Factors are crossed. Any calibrator argument can be one.
factors:
  model: [rasch, 2pl]
  n_items: [20, 40]
  target_rho: [0.7, 0.8, 0.9]

# Cells to leave out.
# exclude:
#   - {{n_items: 20, target_rho: 0.9}}

# Forms drawn for each cell. With one, results are conditional on that form.
forms: 1

# Ways of calibrating each cell. EQC solves for the scale; SAC can check it independently.
calibrations:
  eqc: {{algorithm: eqc}}
  # sac: {{algorithm: sac, c_init: eqc, replications: 4}}
# compare: [[eqc, sac]]

# Draw responses from each calibrated form, and analyse them.
simulate:
  n_persons: [500]
  replications: 50
  # Also built in: recovery, model_comparison, dif, group_difference, linking and others.
  # Your own, in Python or R: "mine.py:analyse" or "mine.R:analyse".
  analyses: [scores]
  # A scenario: groups, DIF and missing responses.
  # groups: {{reference: {{}}, focal: {{latent_params: {{mu: -0.5}}}}}}
  # dif: {{group: focal, items: 0.2, difficulty: 0.5}}
  # missing: {{mcar: 0.1}}

# Ask how many persons or items, or how much reliability, it takes to meet a bound.
# solve: [{{for: target_rho, quantity: sum_r2, measure: mean, at_least: 0.75}}]
"""


@click.command("init")
@click.argument("path", type=click.Path(path_type=Path), default="study.yaml")
def command(path: Path) -> None:
    """Write a commented study file to PATH (default: study.yaml)."""
    path = path if path.suffix else path.with_suffix(".yaml")
    if path.exists():
        raise InputError(f"{path} exists already; give another name")
    name = re.sub(r"[^\w.-]+", "-", path.stem).strip("_.-")[:60] or "study"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(TEMPLATE.format(name=json.dumps(name, ensure_ascii=False)), encoding="utf-8")
    click.echo(f"Wrote {path}. Edit it, then: irtsim run {path}")
