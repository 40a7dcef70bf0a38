"""Leave-one-out cross-validation. `elpd` holds the formula."""
