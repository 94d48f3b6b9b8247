"""Results as tables: for reading, for spreadsheets and for papers."""
