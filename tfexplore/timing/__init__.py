"""Reading, measuring, comparing and charting timings."""
