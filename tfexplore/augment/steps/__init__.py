"""Groups the ops on a route into steps, and names them."""
