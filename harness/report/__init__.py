"""Results as tables and files. Nothing here is ever read back as evidence."""
