"""GPT-4o calls 73.5% of these requests polite. People call 50% polite."""

from audited_column import corrected_beside_truth

table = corrected_beside_truth(
    "politeness", "politeness", "Is the request polite?", "the corpus's crowd raters"
)
polite = table.loc["polite"]
print(
    f"Polite: naive {polite.share_naive:.1%}, corrected {polite.share_corrected:.1%} "
    f"({polite.ci_lo:.1%} to {polite.ci_hi:.1%}), true {polite.truth:.1%}"
)
