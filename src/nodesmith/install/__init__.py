"""The objects that deploy nodesmith."""
