"""The accuracy read: every decoder on the same shots."""
