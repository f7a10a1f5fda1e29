"""Carrying out Actions, in steps that survive a crash and can be undone."""
