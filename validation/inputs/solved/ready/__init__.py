"""The ready models, such as a meta-analysis."""
