"""What MachineSets and MachineDeployments should do next. No I/O, no clock."""
