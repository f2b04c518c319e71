"""What gives labels: models behind providers, and keyword rules."""
