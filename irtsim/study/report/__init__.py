"""The report: figures, a study's own exhibits and the page that holds them."""
