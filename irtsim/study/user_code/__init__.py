"""Locate, load and run a user's Python or R function, so that only its data decide its rows."""
