"""From checks to a verdict. Pure: nothing here samples, measures or changes a record."""
