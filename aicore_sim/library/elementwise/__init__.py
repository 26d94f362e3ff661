"""The functions of single elements: mathematics and activations."""
