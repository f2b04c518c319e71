"""Item response models calibrated on human responses, with an LLM's as unbiased help."""
