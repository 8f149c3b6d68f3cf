//! `codegen`.

use std::path::Path;

use sqarrow_engine::{Error, Result};

use crate::args::Args;
use crate::defaults::Defaults;
use crate::flags::codegen::INPUT_TEXT;
use crate::settings;

pub async fn run(args: &Args, defaults: &Defaults) -> Result<()> {
    check_text_flags(args, defaults)?;
    let engine = settings::engine(args)?;
    let job = settings::import(args, defaults, settings::database(args, defaults, &engine).await?)?;
    let source = settings::source(args, defaults, &job)?;
    let [sources, jars] = ["outdir", "bindir"].map(|flag| Path::new(args.get(flag).unwrap_or(".")));
    for file in engine.codegen(&job, &source, sources, jars).await? {
        log::info!(target: args.tool.log_class(), "Wrote {}.", file.display());
    }
    Ok(())
}

fn check_text_flags(args: &Args, defaults: &Defaults) -> Result<()> {
    for flag in ["hive-drop-import-delims", "hive-delims-replacement"].into_iter().filter(|flag| args.has(flag)) {
        let cause = format!("--{flag} has no effect on the class, which prints its values as they are");
        defaults.without_effect(cause, "remove it")?;
    }
    for input in INPUT_TEXT.flags.iter().map(|flag| flag.name).filter(|flag| args.has(flag)) {
        let output = input.trim_start_matches("input-");
        if args.get(input) != args.get(output) {
            return Err(Error::new(
                format!("--{input} differs from --{output}, and the class parses text as it prints it"),
                format!("give its value to --{output}"),
            ));
        }
    }
    Ok(())
}
