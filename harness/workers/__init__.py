"""The child processes in which decoders run, so that none can take the harness down with it."""
