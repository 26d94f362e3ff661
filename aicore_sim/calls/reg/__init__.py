"""The register API of arch 3510. The destination comes first, and the mask last."""
