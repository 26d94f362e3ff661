"""API calls to instructions. Nothing here knows about time."""
