"""77 intents of 1.3% each: too rare for a normal interval, but not for the score interval."""

from audited_column import corrected_beside_truth

table = corrected_beside_truth(
    "banking77", "intent", "What does the customer want?", "the data set's authors"
)
print(table.round(4).to_string())
print(f"{table['covered'].sum()} of {len(table)} intervals cover the true share")
