"""From a design to the rows that it wants, and from those that are missing to batches."""
