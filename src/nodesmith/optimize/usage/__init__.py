"""What containers use: where it is read from, what is kept of it, and how that is stored."""
