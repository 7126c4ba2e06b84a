"""The widgets. No other package displays anything, and all the data that they show is also available from the API."""
