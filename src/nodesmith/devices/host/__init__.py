"""Changes to the host's PCI functions and kernel modules. All of it blocks."""
