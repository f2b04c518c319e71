"""The evidence of a run, the analyses of it, and their results."""
