"""What `tabulate` and `regress` share: the questions, one weighing, and the errors of many figures."""
