"""The pods that compliance starts, each with the account that it runs under. No I/O."""
