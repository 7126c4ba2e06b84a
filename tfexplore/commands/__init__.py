"""The commands of the %tfexplore magic and of the command line. A command parses its arguments and calls the API.

Slow imports are made inside the commands that need them, so that `tfexplore --help` stays quick.
"""
