//! The settings of Hive and HBase.

use sqarrow_engine::{
    Beeline, Creation, Error, ExportSource, HBaseTable, HiveImport, HiveTable, Result, Secret, TextLayout,
};

use crate::args::Args;
use crate::defaults::Defaults;
use crate::flags::properties;
use crate::repeats::one_value_each;
use crate::tool::Tool;

const OF_HIVE_IMPORTS: [&str; 14] = [
    "hive-table",
    "hive-database",
    "hive-overwrite",
    "create-hive-table",
    "external-table-dir",
    "map-column-hive",
    "hive-partition-key",
    "hive-partition-value",
    "hcatalog-partition-keys",
    "hcatalog-partition-values",
    "hcatalog-database",
    "create-hcatalog-table",
    "drop-and-create-hcatalog-table",
    "hcatalog-storage-stanza",
];
const OF_HBASE: [&str; 4] = ["column-family", "hbase-row-key", "hbase-create-table", "hbase-bulkload"];

pub fn is_hive_import(args: &Args) -> bool {
    args.has("hive-import") || args.has("hcatalog-table") || args.tool == Tool::CreateHiveTable
}

/// The text of a new table, before the flags change it.
pub fn hive_layout(args: &Args, defaults: &Defaults) -> TextLayout {
    if !defaults.bare_hive_text || args.has("hcatalog-table") {
        return TextLayout::hive();
    }
    // Any of these makes Sqoop go back to its comma.
    let has_delimiters =
        ["fields-terminated-by", "lines-terminated-by", "enclosed-by", "optionally-enclosed-by", "escaped-by"]
            .iter()
            .any(|flag| args.has(flag));
    let mut layout = TextLayout::default();
    layout.field_terminator = if has_delimiters { ',' } else { '\x01' };
    layout
}

/// Sqoop passes over such a flag, so old scripts carry them.
fn refuse_strays(args: &Args, defaults: &Defaults, flags: &[&'static str], needed: &str) -> Result<()> {
    for flag in flags.iter().filter(|flag| args.has(flag)) {
        if !defaults.is_sqoop {
            return Err(Error::new(format!("--{flag} needs {needed}"), "add that, or remove this"));
        }
        log::warn!("--{flag} has no effect without {needed}");
    }
    Ok(())
}

pub fn hive_import(args: &Args, defaults: &Defaults) -> Result<Option<HiveImport>> {
    if !is_hive_import(args) {
        return refuse_strays(args, defaults, &OF_HIVE_IMPORTS, "--hive-import").map(|()| None);
    }
    let mut import = HiveImport::default();
    import.table = hive_table(args, defaults)?;
    import.creation =
        match args.one_of(&["create-hive-table", "create-hcatalog-table", "drop-and-create-hcatalog-table"])? {
            Some("drop-and-create-hcatalog-table") => Creation::Anew,
            Some(_) => Creation::Always,
            None if args.has("hcatalog-table") => Creation::Never,
            None => Creation::IfMissing,
        };
    import.overwrite = args.has("hive-overwrite");
    import.external_directory = args.string("external-table-dir");
    import.column_types = args.all("map-column-hive").flat_map(items).map(column_type).collect::<Result<_>>()?;
    one_value_each(
        "--map-column-hive",
        import.column_types.iter().map(|(column, to)| (column.as_str(), to.to_lowercase())),
    )?;
    import.storage = args.string("hcatalog-storage-stanza");
    import.matches_by_position = defaults.matches_by_position;
    import.allows_unmatched_columns = defaults.allows_unmatched_columns;
    import.ignores_text_settings = defaults.ignores_text_settings;
    import.accepts_similar_table = defaults.accepts_similar_table;
    import.writes_sqoop_statements = defaults.writes_sqoop_statements;
    Ok(Some(import))
}

/// Commas divide them, but not those within a type.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_divider = move |c: char| {
        depth += i32::from("(<".contains(c)) - i32::from(")>".contains(c));
        c == ',' && depth == 0
    };
    list.split(is_divider).filter(|item| !item.trim().is_empty())
}

fn column_type(item: &str) -> Result<(String, String)> {
    let plain = |text: &str| text.trim().replace("%2C", ",").replace("%2c", ",");
    let pair = item.rsplit_once('=').map(|(column, hive_type)| (plain(column), plain(hive_type)));
    pair.ok_or_else(|| Error::new(format!("--map-column-hive cannot be `{item}`"), "use COLUMN=TYPE"))
}

pub fn hive_table(args: &Args, defaults: &Defaults) -> Result<HiveTable> {
    let either = |flags: &[&'static str]| Ok::<_, Error>(args.one_of(flags)?.and_then(|flag| args.string(flag)));
    let mut table = HiveTable::default();
    table.name = either(&["hive-table", "hcatalog-table"])?;
    table.database = either(&["hive-database", "hcatalog-database"])?;
    let [mut keys, mut values]: [Vec<_>; 2] = ["hcatalog-partition-keys", "hcatalog-partition-values"]
        .map(|flag| args.items(flag).map(str::to_owned).collect());
    if !keys.is_empty() && args.has("hive-partition-key") {
        defaults.without_effect("--hive-partition-key has no effect beside --hcatalog-partition-keys", "remove one")?;
    }
    if keys.is_empty() && values.is_empty() {
        (keys, values) = (
            args.string("hive-partition-key").into_iter().collect(),
            args.string("hive-partition-value").into_iter().collect(),
        );
    }
    // A table with no rows has no use for a value.
    if args.tool == Tool::CreateHiveTable {
        values = vec!["0".to_owned(); keys.len()];
    }
    if keys.len() != values.len() || values.iter().any(String::is_empty) {
        return Err(Error::new(
            "each partition key needs one value, which is not empty",
            match args.has("hcatalog-partition-keys") || args.has("hcatalog-partition-values") {
                true => "give as many --hcatalog-partition-values as --hcatalog-partition-keys",
                false => {
                    "give --hive-partition-key with --hive-partition-value; to partition by a column, use --partition-by"
                }
            },
        ));
    }
    table.partition = keys.into_iter().zip(values).collect();
    table.metastore = args.string("hive-metastore");
    table.home = args.get("hive-home").map(Into::into);
    table.beeline = args.get("hs2-url").map(|url| {
        let mut beeline = Beeline::new(url);
        (beeline.user, beeline.password) = (args.string("hs2-user"), args.get("hs2-password").map(Secret::new));
        beeline
    });
    Ok(table)
}

pub fn hbase_table(args: &Args, defaults: &Defaults) -> Result<Option<HBaseTable>> {
    let Some(name) = args.get("hbase-table") else {
        return refuse_strays(args, defaults, &OF_HBASE, "--hbase-table").map(|()| None);
    };
    let family = args
        .get("column-family")
        .ok_or_else(|| Error::new("--hbase-table needs --column-family", "name the family of the cells"))?;
    if args.has("hbase-bulkload") {
        log::warn!("--hbase-bulkload writes no HFiles here: the rows are loaded by puts");
    }
    let mut table = HBaseTable::new(name, family);
    table.row_key = args.list("hbase-row-key");
    table.gateway = args.string("hbase-thrift");
    table.create = args.has("hbase-create-table");
    table.stores_key = args.boolean_property(properties::HBASE_STORES_KEY)?.unwrap_or(false);
    Ok(Some(table))
}

pub fn export_source(args: &Args, defaults: &Defaults) -> Result<ExportSource> {
    let hbase = hbase_table(args, defaults)?;
    match (args.one_of(&["export-dir", "hive-table", "hcatalog-table", "hbase-table"])?, hbase) {
        (_, Some(table)) => Ok(ExportSource::HBase(table)),
        (Some("hive-table" | "hcatalog-table"), _) => {
            Ok(ExportSource::Hive { table: hive_table(args, defaults)?, filter: args.string("partition-filter") })
        }
        _ => {
            refuse_strays(
                args,
                defaults,
                &["partition-filter", "hive-partition-key", "hcatalog-partition-keys"],
                "--hive-table",
            )?;
            Ok(ExportSource::Files(args.required("export-dir")?.to_owned()))
        }
    }
}
