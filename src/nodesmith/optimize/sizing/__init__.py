"""From a container's history to the requests that it should have. No I/O."""
