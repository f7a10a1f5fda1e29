"""Reading compliance content: data streams, their templates and fixes, and tailoring."""
