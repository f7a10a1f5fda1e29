"""Which policy applies to what, and what it allows. No I/O."""

from nodesmith.optimize.policies.allowed import allowed_mode

__all__ = ["allowed_mode"]
