"""What every other layer stands on: errors, options, compiling, threads, colour, intake."""
