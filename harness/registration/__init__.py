"""Plans, their freeze in git, witnesses, the beacon and the status that they add up to."""
