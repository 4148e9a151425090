"""What gets a cell and which way it lies; formulas, pages, tables, charts and checks. It knows no networks."""
