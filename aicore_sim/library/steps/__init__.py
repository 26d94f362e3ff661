"""Vector steps that the tile routines and the library share."""
