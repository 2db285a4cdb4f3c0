"""What builds the manual and keeps it true. None of it is installed with shiftkit."""
