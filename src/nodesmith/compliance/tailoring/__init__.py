"""From a TailoredProfile to the XCCDF tailoring that `oscap` reads."""
