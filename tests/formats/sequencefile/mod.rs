//! SequenceFiles, the class from `codegen`, and `lzop`, against Hadoop's and Debian's own programs.

mod codegen;
mod harness;
mod lzop;
mod merging;
mod reading;
mod writing;
