"""The viewers of a Verification and of a SpeedUpResult."""
