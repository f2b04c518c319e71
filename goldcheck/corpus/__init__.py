"""The corpus: reading it, storing it, and what may change between runs."""
