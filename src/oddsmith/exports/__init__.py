"""Files for other systems: scores, and the card as SQL, PMML and a workbook."""
