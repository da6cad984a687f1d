"""A calibrated test becomes a data set."""
