"""What researchers ask of posteriors.

- `contrast`: how one parameter differs between two groups.
- `combinations`: the distribution of a weighted sum of parameters.
- `best`: which of several quantities is greatest.
- `planning`: the chance that a study will answer its question, with the fast contrasts of `trapezoid`.
- `borrowing`: a prior for a new study, from a pooled model of earlier ones.
"""
