"""Prefect tasks: thin wrappers around the pipeline's steps.

Arguments are passed quoted, and nothing is cached or persisted, so Prefect never walks or stores
corpus text. The study's database, not a task's state, says what is done.
"""
