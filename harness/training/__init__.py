"""Fitting the networks. Everything here but `recipe` needs the extra `torch`."""
