"""Changes that might speed a kernel up. Each is an edit of the recorded stream, so its gain can be re-simulated."""
