"""The human audit: its recorded design, its sheets, and the gold labels."""
