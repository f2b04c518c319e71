"""Results as an HTML report, Markdown artifacts and a terminal summary."""
