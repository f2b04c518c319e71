"""Planning a run, sending its batches and storing the replies."""
