"""A CSV file of usage, as people save it."""

from nodesmith.optimize.usage_csv.reading import Name, Samples, read_usage

__all__ = ["Name", "Samples", "read_usage"]
