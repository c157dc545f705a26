"""Works out what each column holds: numbers, dates, categories or free text."""
