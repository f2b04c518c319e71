"""Comparing protocols on the dev split."""
