"""`exercise`: worksheets that mark themselves."""
