"""Tables as data.census.gov exports them: `layouts` finds the numbers, and `topics` what they are shares of."""
