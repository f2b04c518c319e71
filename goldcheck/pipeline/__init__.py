"""The steps of a run as plain functions, which Prefect's tasks and the commands call."""
