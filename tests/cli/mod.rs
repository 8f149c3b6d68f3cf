//! The command line: its grammar, its tools, what it prints and how it is installed.

mod bad_input;
mod copy;
mod flags;
mod grammar;
mod import_all_tables;
mod install;
mod nothing_ignored;
mod reporting;
mod sqoop_cases;
mod tools;
