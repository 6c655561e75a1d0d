"""`cc.solve` against answers that are known without it."""
