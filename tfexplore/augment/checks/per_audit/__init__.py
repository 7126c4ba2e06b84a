"""The rules that count problems over the runs of an audit."""
