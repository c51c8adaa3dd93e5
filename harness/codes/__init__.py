"""Circuits and their error models."""
