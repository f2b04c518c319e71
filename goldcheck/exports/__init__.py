"""What leaves a study: results, labels, calls, status and bundles."""
