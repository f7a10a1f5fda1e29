"""What the optimizer proposes, and how that becomes Actions."""
