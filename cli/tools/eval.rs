//! `eval`, which prints Sqoop's ruled table as the rows come.

use sqarrow_engine::{Answer, Database, Result, Zone};

use crate::console::print;
use crate::tool::Tool;

const MAX_WIDTH: usize = 20;
const FLUSH_BYTES: usize = 64 << 10;

pub async fn run(database: &Database, sql: &str, zone: &Zone) -> Result<()> {
    let mut table = Table::default();
    let mut printed = Ok(());
    let evaluated = database.eval(sql, zone, |answer| {
        match answer {
            Answer::Columns(columns) => table.start(columns),
            Answer::Row(values) => table.row(values.iter().map(|value| value.as_deref().unwrap_or("(null)"))),
            Answer::Changed(rows) => log::info!(target: Tool::Eval.log_class(), "{rows} row(s) updated."),
            _ => {}
        }
        if table.text.len() > FLUSH_BYTES {
            printed = printed.clone().and(print(&std::mem::take(&mut table.text)));
        }
    });
    evaluated.await?;
    table.rule();
    printed.and(print(&table.text))
}

#[derive(Default)]
struct Table {
    widths: Vec<usize>,
    text: String,
}

impl Table {
    fn start(&mut self, columns: Vec<(String, usize)>) {
        self.rule();
        self.widths = columns.iter().map(|(_, size)| (*size).min(MAX_WIDTH)).collect();
        self.rule();
        self.row(columns.iter().map(|(name, _)| name.as_str()));
        self.rule();
    }

    fn row<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        self.text.extend(cells.zip(&self.widths).map(|(cell, &width)| format!("| {cell:width$} ")));
        self.text.push_str("| \n");
    }

    fn rule(&mut self) {
        if !self.widths.is_empty() {
            self.text += &"-".repeat(self.widths.iter().map(|width| width + 3).sum::<usize>() + 1);
            self.text.push('\n');
        }
    }
}
