"""Groups of controllers. Each module has `run(shared)` and `PERMISSIONS`."""
