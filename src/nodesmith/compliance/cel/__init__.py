"""Checks of API objects, written in the Common Expression Language."""
