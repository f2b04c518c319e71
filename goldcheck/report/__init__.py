"""Results as HTML, plots, terminal tables and exports."""
