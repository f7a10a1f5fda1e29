"""Creating VFs: what SriovNetworkNodePolicies ask of a node, and the way there. No I/O."""
