"""Watches the instruction stream and reports findings. Changes nothing."""
