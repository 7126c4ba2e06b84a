"""How the predictions of each task are compared with true labels."""
