"""From users' tables to checked, encoded rows."""
