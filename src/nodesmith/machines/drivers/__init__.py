"""The drivers that ship with nodesmith. Each is loaded only when a MachineClass names it."""
