"""Reading a workbook, recalculating it and comparing the two."""
