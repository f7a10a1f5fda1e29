"""How a ComplianceScan runs, as pure decisions. `machine.decide` is the way in."""
