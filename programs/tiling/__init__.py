"""Cutting a whole tensor into tiles, and moving the tiles through the unified buffer."""
