"""Tuning's reconcilers, one for each kind that the operator writes."""
