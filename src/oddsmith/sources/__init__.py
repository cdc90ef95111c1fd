"""Files as analysts save them, read into typed columns.

Three ways in: `staging` reads against a contract, `inference` proposes one, and `table` needs none.

File to blocks of cells: `formats` picks `delimited`, `workbook` or `typed_files`; each gives a
`source`, with the help of `layout` and within `limits`.
Cells to values: `notation` settles how a file writes them, for `numbers`, `dates` and `text`.
`outcomes` reads the target.
What a column is, where no contract says: `survey` samples the file for `column_types`, `names`,
`special_codes` and `target`.
"""
