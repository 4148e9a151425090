"""`mark`: returned worksheets into a gradebook."""
