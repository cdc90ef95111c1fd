"""Files as analysts save them, read into typed columns.

Three ways in: `selection` opens a file against a contract, `inference` proposes one, and `table`
needs none.

File to blocks of cells: `formats` picks `delimited`, `json_lines`, `workbook` or `typed_files`.
They have the help of `packing` and `layout`, and refuse by `damage`, `formulas` and `limits`.
What a column is, where no contract says: `survey` samples the file for `column_types`, `names`,
`special_codes` and `target`.
"""
