"""Rules that count over the runs of an audit, on the user's own samples."""
