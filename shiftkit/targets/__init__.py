"""What is known of the target: one class a kind, and its twin that answers for it beside a source."""
