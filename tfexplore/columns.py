"""The type of a text column."""

import pandas as pd

# pandas 3 has a type for text. In pandas 2 it is `object`, and astype("str") would turn what is missing into "None".
TEXT = pd.Series([""]).dtype
