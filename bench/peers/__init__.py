"""The other programs that framejet is timed against and compared with."""
