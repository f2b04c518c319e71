"""The study's database: the one record of what was sent, answered and looked at."""
