"""Run a chapter for each point of a grid, on this machine or on a Dask cluster."""
