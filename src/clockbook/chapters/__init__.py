"""What each notebook asks of a study, and the sentences that report the answer."""
