"""A scan's results, for people and for other programs."""
