"""Published figures, and the functions of a row whose means they give."""
