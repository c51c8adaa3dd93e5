"""Statistics, as pure functions of counts and times."""
