"""Where a table lies among the rows of a text file or a sheet, and which of them holds its names."""
