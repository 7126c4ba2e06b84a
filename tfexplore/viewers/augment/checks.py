"""Displays the result of `check` as full sentences, which a plain DataFrame would truncate."""

import pandas as pd

from tfexplore.viewers.previews import render

_PASSED = "Every check ran, and no problems were found."


class CheckTable(pd.DataFrame):
    def __repr__(self) -> str:
        paragraphs = []
        for rule, node, message, remedy in self[["rule", "node", "message", "remedy"]].to_numpy():
            heading = rule if pd.isna(node) else f"{rule} at {node}"
            paragraphs.append(f"{heading}\n  {message}\n  {remedy}")
        return "\n".join(paragraphs) or _PASSED

    def _repr_html_(self) -> str:
        return render("checks", rows=self.to_dict("records"), passed=_PASSED)
