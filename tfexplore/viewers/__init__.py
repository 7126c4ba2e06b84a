"""The widgets. Only these display anything, and all that they show can be had from the API."""
