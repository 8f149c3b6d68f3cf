//! What a release holds, tried with the programs that use it.

mod archive;
mod manual;

use std::process;

#[track_caller]
fn output_of(command: &mut process::Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
