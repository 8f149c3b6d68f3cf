"""The databases, and the tables that are raced over."""
