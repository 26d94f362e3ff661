"""The kernel's calls: one module for each chapter of the vendor's manual, and one declaration for each call."""
