"""Figures. Nothing else in the library imports matplotlib, and nothing here imports pyplot."""
