"""What a report says, as sentences and tables of text. Every format takes its words from here."""
