"""Files for other people: the HTML report, CSV tables, and samples for adjudication."""
