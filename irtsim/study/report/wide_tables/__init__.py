"""Tables for a paper: measures by a study's factors, as LaTeX and as HTML for Word."""
