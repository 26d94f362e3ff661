"""Broadcast: repeat a tensor along its axes of length 1."""
