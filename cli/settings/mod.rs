//! From flags to the engine's typed settings.

mod copy;
mod database;
mod export;
mod import;
mod increments;
mod side;
mod text;
mod warehouse;

use std::num::NonZeroU64;

use sqarrow_engine::{
    Engine, EpochUnit, EpochUnits, Error, Hadoop, Lookup, LossKind, Pace, Result, Runner, Spark, Transform, Zone,
};

pub use copy::{Sides, transfer};
pub use database::database;
pub use export::{destination, export};
pub use import::{import, source};
pub use increments::merge;
pub use side::Side;
pub use warehouse::{export_source, hbase_table, hive_table};

use crate::args::{Args, nearest};
use crate::defaults::Defaults;
use crate::flags::properties;
use crate::literals::size;
use crate::options_file::read_text;

const A_SIZE: &str = "a size such as 512M or 2G";

pub fn engine(args: &Args) -> Result<Engine> {
    let mut hadoop = Hadoop::default();
    hadoop.files = args.all("conf").map(Into::into).collect();
    // `local` is Hadoop's old name for it.
    let file_system = args.get("fs").map(|uri| if uri == "local" { "file:///" } else { uri });
    hadoop.properties.extend(file_system.map(|uri| ("fs.defaultFS".to_owned(), uri.to_owned())));
    hadoop.properties.extend(args.properties.clone());
    hadoop.keytab = match (args.string("principal"), args.string("keytab")) {
        (Some(principal), Some(keytab)) => Some((principal, keytab)),
        (None, None) => None,
        _ => {
            return Err(Error::new(
                "--principal and --keytab go together",
                "give both, or neither to use the ticket cache",
            ));
        }
    };
    Engine::new(&hadoop)
}

pub fn time_zone(args: &Args, defaults: &Defaults) -> Zone {
    let mapper_options = properties::MAPPER_JAVA_OPTIONS.into_iter().find_map(|name| args.property(name));
    let of_mappers = mapper_options.into_iter().flat_map(str::split_whitespace).rev().find_map(|option| {
        option.trim_matches(['"', '\'']).strip_prefix("-Duser.timezone=").map(|zone| zone.trim_matches(['"', '\'']))
    });
    args.get("time-zone").or(of_mappers).map_or(defaults.time_zone.clone(), |name| Zone::Named(name.to_owned()))
}

fn epoch_units(args: &Args) -> Result<EpochUnits> {
    let mut units = EpochUnits::default();
    for item in args.items("epoch-unit") {
        let (column, name) = item.rsplit_once('=').map_or((None, item), |(column, name)| (Some(column.trim()), name));
        let Some(&(_, unit)) = EpochUnit::NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
        else {
            return Err(Error::new(
                format!("--epoch-unit cannot be `{item}`"),
                "use seconds, millis, micros or nanos, perhaps after COLUMN=",
            ));
        };
        let earlier = column.map_or(units.default, |column| units.named(column));
        if earlier.is_some_and(|earlier| earlier != unit) {
            return Err(Error::new(
                format!("--epoch-unit {item} contradicts an earlier one"),
                "give each column one unit, as in --epoch-unit created=seconds",
            ));
        }
        match column {
            Some(column) => units.columns.extend(earlier.is_none().then(|| (column.to_owned(), unit))),
            None => units.default = Some(unit),
        }
    }
    Ok(units)
}

/// Those that are named, and without `--strict` the `usual` ones.
fn allowed_losses(args: &Args, usual: &[LossKind]) -> Result<Vec<LossKind>> {
    let names = || LossKind::NAMED.iter().map(|(name, _)| *name);
    let kind = |typed: String| {
        let name = typed.to_lowercase().replace('-', "_");
        LossKind::NAMED.iter().find(|(known, _)| *known == name).map(|(_, kind)| *kind).ok_or_else(|| {
            let guess = nearest(&name, names()).map(|near| format!("did you mean {near}? ")).unwrap_or_default();
            let kinds = names().collect::<Vec<_>>().join(", ");
            Error::new(format!("--allow-loss cannot be `{typed}`"), format!("{guess}the kinds are {kinds}"))
        })
    };
    let usual = usual.iter().filter(|_| !args.has("strict")).copied().map(Ok);
    args.list("allow-loss").into_iter().map(kind).chain(usual).collect()
}

fn retries(args: &Args) -> Result<Option<u32>> {
    args.number("retries", "a whole number")
}

fn pace(args: &Args) -> Result<Pace> {
    let mut pace = Pace::default();
    pace.rows_per_second = args.number("max-rows-per-second", "a whole number from 1")?;
    pace.bytes_per_second = args.parsed("max-bytes-per-second", A_SIZE, |text| size(text).and_then(NonZeroU64::new))?;
    Ok(pace)
}

fn runner(args: &Args) -> Result<Runner> {
    if args.choice("runner", &[("local", false), ("spark", true)])? != Some(true) {
        let stray = ["spark-master", "spark-conf", "spark-worker"]
            .into_iter()
            .find(|flag| args.has(flag) && !args.has("runner"));
        return stray
            .map_or(Ok(Runner::Local), |flag| Err(Error::new(format!("--{flag} needs Spark"), "add --runner spark")));
    }
    let setting = |setting: &str| {
        let named = setting.split_once('=').filter(|(name, _)| name.starts_with("spark."));
        let invalid = || Error::new("--spark-conf takes one of Spark's settings", "write it as spark.NAME=VALUE");
        named.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or_else(invalid)
    };
    let mut spark = Spark::default();
    (spark.master, spark.worker) = (args.string("spark-master"), args.string("spark-worker"));
    spark.settings = args.all("spark-conf").map(setting).collect::<Result<_>>()?;
    Ok(Runner::Spark(spark))
}

fn transform(args: &Args) -> Result<Option<Transform>> {
    let mut transform = match args.one_of(&["transform", "transform-file"])? {
        Some("transform") => Transform::new(args.required("transform")?),
        Some(flag) => Transform::new(read_text("--transform-file", args.required(flag)?)?),
        None if args.has("lookup") => return Err(Error::new("--lookup has no transform to serve", "add --transform")),
        None => return Ok(None),
    };
    for lookup in args.all("lookup") {
        let Some((name, place)) = lookup.split_once('=').filter(|(name, place)| !name.is_empty() && !place.is_empty())
        else {
            return Err(Error::new(format!("--lookup cannot be `{lookup}`"), "use NAME=PATH or NAME=table:TABLE"));
        };
        let lookup = place
            .strip_prefix("table:")
            .map_or(Lookup::Files(place.to_owned()), |table| Lookup::Table(table.to_owned()));
        transform.lookups.push((name.trim().to_owned(), lookup));
    }
    Ok(Some(transform))
}
