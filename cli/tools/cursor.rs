//! `cursor`.

use sqarrow_engine::{CursorInfo, CursorMove, CursorTarget, Database, Error, Result};

use crate::args::Args;
use crate::console::print;
use crate::defaults::Defaults;
use crate::settings;

pub async fn run(args: &Args, defaults: &Defaults) -> Result<()> {
    let target = match (&args.positional[..], args.has("hive-table")) {
        ([], true) => CursorTarget::Hive(settings::hive_table(args, defaults)?),
        ([path], false) if !["hive-database", "hive-metastore", "hive-home"].iter().any(|flag| args.has(flag)) => {
            CursorTarget::Directory(path.clone())
        }
        _ => return Err(Error::new("`cursor` needs one target", "give a directory's PATH, or --hive-table")),
    };
    let (engine, action) = (settings::engine(args)?, args.one_of(&["forget", "move"])?);
    let destination = ["last-value", "connect"].into_iter().find(|flag| args.has(flag));
    match (action, destination) {
        (Some("move"), Some(_)) => engine.move_cursor(&target, args.required("move")?, &cursor_move(args)).await?,
        (Some("move"), None) => {
            return Err(Error::new("--move does not say where to", "add --last-value, --connect, or both"));
        }
        (_, Some(flag)) => return Err(Error::new(format!("--{flag} has no effect without --move"), "add --move ID")),
        (Some(_), None) => engine.forget_cursor(&target, args.required("forget")?).await?,
        (None, None) => {}
    }
    match engine.cursors(&target).await?.iter().map(show).collect::<Vec<_>>() {
        cursors if cursors.is_empty() => print("There is no cursor.\n"),
        cursors => print(&cursors.join("\n")),
    }
}

fn cursor_move(args: &Args) -> CursorMove {
    let mut to = CursorMove::default();
    let value = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.eq_ignore_ascii_case("none"));
    to.last_value = args.get("last-value").map(value);
    to.database = args.get("connect").map(Database::new);
    to
}

fn show(cursor: &CursorInfo) -> String {
    let waiting = match cursor.open_transactions {
        0 => String::new(),
        count => format!(", since {count} transaction(s) were open"),
    };
    format!(
        "Cursor: {}\n  Source: {}\n  Check column: {}\n  Last value: {}\n  Reads from: {}{waiting}\n  Run: {}\n",
        cursor.id,
        cursor.source,
        cursor.check_column,
        cursor.last_value.as_deref().unwrap_or("none"),
        cursor.reads_from.as_deref().unwrap_or("the first row"),
        cursor.run
    )
}
