"""Seeds, samplers and the chunks that they give."""
