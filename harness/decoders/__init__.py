"""The decoder interface, and the adapters that ship with the harness."""
