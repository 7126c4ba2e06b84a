"""Displays the result of `check` as full sentences, which a plain DataFrame would truncate."""

import pandas as pd

from tfexplore.viewers.previews import render

_PASSED = "Every check ran, and no problems were found."


class CheckTable(pd.DataFrame):
    @classmethod
    def of(cls, findings: pd.DataFrame) -> "CheckTable":
        table = cls(findings)
        table.attrs = findings.attrs
        return table

    @property
    def _checked(self) -> str:
        return f"Checked: {'; '.join(parts)}." if (parts := self.attrs.get("checked")) else ""

    def __repr__(self) -> str:
        paragraphs = []
        for rule, node, message, remedy in self[["rule", "node", "message", "remedy"]].to_numpy():
            heading = rule if pd.isna(node) else f"{rule} at {node}"
            paragraphs.append(f"{heading}\n  {message}\n  {remedy}")
        return "\n".join(filter(None, [*(paragraphs or [_PASSED]), self._checked]))

    def _repr_html_(self) -> str:
        return render("checks", rows=self.to_dict("records"), passed=_PASSED, checked=self._checked)
