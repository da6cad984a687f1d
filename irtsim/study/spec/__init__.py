"""From a study file to a checked design: its cells, arms and simulations, with files read."""
