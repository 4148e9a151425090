"""What writing a worksheet and marking it have in common: its questions, its wording and the rule for marks."""
