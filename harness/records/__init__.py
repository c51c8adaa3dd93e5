"""The typed, versioned files that measurements write once. docs/records.md describes them."""
