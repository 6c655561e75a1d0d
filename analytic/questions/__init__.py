"""What researchers ask of posteriors: contrasts, combinations, and how large a study must be."""
