"""Decisions about putting fixes in force and taking them back. No I/O."""
