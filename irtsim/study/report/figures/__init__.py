"""Figures that only reports draw."""
