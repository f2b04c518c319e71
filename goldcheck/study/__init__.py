"""The study file: settings, variables, protocol and masking."""
