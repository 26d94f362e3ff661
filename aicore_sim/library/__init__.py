"""The vendor's high-level functions, on the basic calls. Each is declared once, with its scratch sizes."""
