"""Where work runs (in this process, on local cores or on a Dask cluster), and how an interrupted run resumes."""
