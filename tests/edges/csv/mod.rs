//! Delimited text as people and their spreadsheets save it.
