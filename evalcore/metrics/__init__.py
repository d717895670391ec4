"""Every number, as a function of a run and a contract."""
