//! What each tool does with its flags.

mod codegen;
mod copy;
mod cursor;
mod eval;
mod export;
mod help;
mod import;
mod job;
mod job_text;
mod merge;
mod verify;

use sqarrow_engine::{Error, Progress, Result, SharedJob};

use crate::args::Args;
use crate::console::print;
use crate::defaults::Defaults;
use crate::manual;
use crate::settings;
use crate::signals::unless_signalled;
use crate::tool::Tool;

pub async fn run(args: &Args, defaults: &Defaults, progress: &Progress, saved: Option<SharedJob>) -> Result<()> {
    args.choice("compat", &[("sqoop", ())])?;
    args.choice("log-format", &[("text", ()), ("json", ())])?;
    let database = async || settings::database(args, defaults, &settings::engine(args)?).await;
    let print_lines = |names: Vec<String>| print(&names.into_iter().map(|name| name + "\n").collect::<String>());
    match args.tool {
        Tool::Help => match args.choice("generate", &manual::GENERATORS)? {
            Some(generate) => print(&generate()),
            None => print(&help::on(args.positional.first().map(String::as_str))?),
        },
        tool if args.has("help") => print(&help::on(Some(tool.name()))?),
        Tool::Version => print(&help::version(defaults)),
        Tool::Import | Tool::ImportMainframe => import::one(args, defaults, progress, saved).await,
        Tool::ImportAllTables => import::all_tables(args, defaults, progress).await,
        Tool::Export => export::run(args, defaults, progress).await,
        Tool::Copy => copy::run(args, progress, saved).await,
        Tool::Merge => merge::run(args, defaults, progress).await,
        Tool::Verify => verify::run(args, defaults, progress).await,
        Tool::Job => Box::pin(job::run(args, defaults, progress)).await,
        Tool::Cursor => cursor::run(args, defaults).await,
        Tool::CreateHiveTable => import::create_hive_table(args, defaults).await,
        Tool::Codegen => unless_signalled(codegen::run(args, defaults)).await,
        Tool::Eval => {
            unless_signalled(eval::run(&database().await?, args.required("query")?, &defaults.time_zone)).await
        }
        Tool::ListTables => print_lines(database().await?.tables().await?),
        Tool::ListDatabases => print_lines(database().await?.databases().await?),
        Tool::Inspect => {
            let [path] = &args.positional[..] else {
                return Err(Error::new("`inspect` needs one PATH", "name a directory, a file, or a glob in quotes"));
            };
            let rows = args.number("rows", "a whole number")?.unwrap_or(10);
            print(&settings::engine(args)?.inspect(path, rows).await?)
        }
    }
}
