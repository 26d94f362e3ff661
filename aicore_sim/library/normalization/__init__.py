"""RmsNorm, LayerNorm, and the parts that a longer LayerNorm is built from."""
