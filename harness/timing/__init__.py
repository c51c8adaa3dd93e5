"""Timing windows: fresh pinned processes on a watched host."""
