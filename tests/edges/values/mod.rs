//! Typed values from other programs' files, on their way into a table's columns.
