"""NRI, through which the container runtime tells the agent of pod sandboxes."""
