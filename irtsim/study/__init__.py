"""Studies: study file -> cells -> batches -> stored rows -> tables and summaries."""
