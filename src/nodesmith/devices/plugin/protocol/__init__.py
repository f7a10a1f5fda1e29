"""What the plugin speaks. `make format` generates the modules from the .proto files."""
