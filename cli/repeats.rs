//! Flags that are given more than once. Nothing that was typed may be passed over in silence.

use sqarrow_engine::{Error, Result};

use crate::args::{Args, nearest};
use crate::defaults::Defaults;
use crate::flags::properties;

/// Flags whose repeats add up, under either name.
const ADDING: [&str; 6] = ["conf", "epoch-unit", "input-date-format", "allow-loss", "exclude-tables", "partition-by"];
/// Flags of `NAME=VALUE` pairs. They add up too, but one name has one value.
const PAIRS: [&str; 6] = ["D", "spark-conf", "lookup", "map-column-java", "map-column-hive", "map-type"];
/// Sqoop's lists. They add up, except as `sqoop`, where the first decides the bytes.
const SQOOP_LISTS: [&str; 7] = [
    "columns",
    "update-key",
    "merge-key",
    "key",
    "hbase-row-key",
    "hcatalog-partition-keys",
    "hcatalog-partition-values",
];

pub fn is_repeatable(flag: &str) -> bool {
    [&ADDING[..], &PAIRS, &SQOOP_LISTS].concat().contains(&flag)
}

/// Refuses values that contradict each other. As `sqoop` most are only warned of, and the first counts.
pub fn resolve(args: &mut Args, defaults: &Defaults) -> Result<()> {
    if args.has_bare_property {
        defaults.without_effect(
            "a -D has no `=`, and so sets nothing",
            "write -D NAME=VALUE, with no space around the `=`",
        )?;
    }
    for (name, _) in
        args.properties.iter().filter(|(name, _)| name.starts_with("sqoop.") && properties::find(name).is_none())
    {
        let guess = nearest(name, properties::PROPERTIES.iter().map(|known| known.name));
        let remedy = guess.map_or("remove it".to_owned(), |near| format!("did you mean {near}?"));
        defaults.without_effect(format!("the property {name} is unknown, and has no effect"), remedy)?;
    }
    // A list that is to hold something back would hold back nothing.
    for name in ["columns", "exclude-tables", "partition-by", "hbase-row-key", "key"] {
        if args.has(name) && args.items(name).next().is_none() {
            defaults.without_effect(format!("--{name} is empty"), "check for an unset variable in the command")?;
        }
    }
    let given: Vec<_> = args.given().map(|(flag, value)| (flag, value.to_owned())).collect();
    for (index, (flag, value)) in given.iter().enumerate() {
        let adds_up = is_repeatable(flag.name) && !(defaults.is_sqoop && SQOOP_LISTS.contains(&flag.name));
        let first = given[..index].iter().find(|(earlier, _)| earlier.name == flag.name);
        if adds_up || first.is_none_or(|(_, first)| first == value) {
            continue;
        }
        let cause = format!("{} is given more than once, with different values", flag.spelling());
        let remedy = match flag.name {
            "where" => "join the conditions with AND in one --where; an options file counts too",
            "transform" | "transform-file" => "make them one query, with WITH; an options file counts too",
            _ => "give it once; an options file counts too",
        };
        // It may mask a column, and no script for Sqoop has it.
        if flag.name.starts_with("transform") {
            return Err(Error::new(cause, remedy));
        }
        defaults.without_effect(cause + ", and only the first would count", remedy)?;
        args.keep_first(flag.name);
    }
    // Hadoop takes a property's last value, and scripts count on that to override a shared file.
    if !defaults.is_sqoop {
        one_value_each("the property", args.properties.iter().map(|(name, value)| (name.as_str(), value.as_str())))?;
    }
    one_value_each("--spark-conf", args.all("spark-conf").filter_map(|setting| setting.split_once('=')))
}

/// `what` stands before a name in the message.
pub fn one_value_each<'a, T: PartialEq>(what: &str, pairs: impl Iterator<Item = (&'a str, T)>) -> Result<()> {
    let mut seen = std::collections::HashMap::new();
    for (name, value) in pairs {
        if seen.get(name).is_some_and(|earlier| *earlier != value) {
            return Err(Error::new(
                format!("{what} {name} is given more than once, with different values"),
                "give it once",
            ));
        }
        seen.insert(name, value);
    }
    Ok(())
}
