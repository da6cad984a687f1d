"""Summary tables, made from a study's stored tables alone."""
