"""The code behind ./fork."""
