"""The job of `shiftseg classify`."""
