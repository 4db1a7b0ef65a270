"""`python -m shiftseg`."""

from shiftseg.cli import main

if __name__ == "__main__":
    main()
