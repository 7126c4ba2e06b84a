"""The viewers for pipelines, audits and training-serving skew."""
