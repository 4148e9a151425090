"""Writing a laid-out workbook to a file, safely."""
