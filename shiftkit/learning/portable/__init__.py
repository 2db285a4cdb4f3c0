"""Fitted learners as plain arrays, which predict alike under every version of the library that trained them."""
