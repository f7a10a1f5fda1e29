"""Tuning that is checked but not repaired: interrupts, services and network devices."""
