"""A module for each section: its sentences, tables and plots. `layout` puts them in order."""
