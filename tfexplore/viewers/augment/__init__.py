"""The stepper and the audit viewer."""
