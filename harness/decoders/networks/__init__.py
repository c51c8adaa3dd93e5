"""The neural decoders. Everything here but `card` needs the extra `torch`."""
