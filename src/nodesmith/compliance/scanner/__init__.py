"""What runs in an OpenSCAP scanner pod."""
