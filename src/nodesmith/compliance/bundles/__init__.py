"""Turning a ProfileBundle's content into Profiles, Rules and Variables."""
