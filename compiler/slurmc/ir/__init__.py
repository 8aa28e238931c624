"""The typed, frozen form of a spec."""
