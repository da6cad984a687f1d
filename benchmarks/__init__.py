"""Speed and accuracy measurements, and the independent references that the tests share."""
