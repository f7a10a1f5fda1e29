"""Optimize: right-sizes containers, and frees the nodes that are not needed."""
