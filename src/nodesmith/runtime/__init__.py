"""What every controller stands on: queues, leases, status, metrics and settings."""
