"""Small areas: an estimate for every area of the target, by multilevel regression and post-stratification."""
