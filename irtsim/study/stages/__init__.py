"""What a worker computes for each unit. This source is part of every stage's fingerprint."""
