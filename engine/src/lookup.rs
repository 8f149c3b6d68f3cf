//! The further tables of a transform.

use std::sync::Arc;
use std::time::SystemTime;

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::split::Split;
use sqarrow_connectors::db::{Database, ReadOptions, Relation, Scan, Selection};
use sqarrow_connectors::store::Location;

use crate::cpu::blocking;
use crate::dataset::csv::{Inference, Watch};
use crate::dataset::{self, Dataset, Opened, TextFile, TextInput};
use crate::read::{Feed, Pool};
use crate::tally::Tally;
use crate::transform::Stage;
use crate::{Engine, Error, Fault, Lookup, Result, Transform};

enum Planned {
    Files(Arc<Dataset>),
    Table(Box<Relation>, Arc<Tally>),
}

#[derive(Default)]
pub struct Lookups(Vec<(String, Planned)>);

impl Lookups {
    /// `database` is needed if [`Transform::reads_tables`].
    pub async fn plan(
        transform: &Transform,
        engine: &Engine,
        mut database: Option<&mut (dyn Database + '_)>,
        zone: &TimeZone,
        tally: &Arc<Tally>,
    ) -> Result<Self> {
        let mut lookups = Vec::new();
        for (name, lookup) in &transform.lookups {
            let planned = match lookup {
                Lookup::Files(path) => {
                    let reading = dataset::Reading {
                        sqoop_zone: Some(zone.clone()),
                        allowed_losses: Some(tally.allowed().to_vec()),
                        ..Default::default()
                    };
                    plan_files(Dataset::open(engine, path, reading).await, tally).await
                }
                Lookup::Table(table) => match database.as_deref_mut() {
                    Some(database) => plan_table(database, table, transform, tally).await,
                    None => Err(Error::internal("there is no database")),
                },
            };
            lookups.push((name.clone(), planned.map_err(|error| error.during(format_args!("lookup `{name}`")))?));
        }
        Ok(Self(lookups))
    }

    pub fn schemas(&self) -> Vec<(String, SchemaRef)> {
        let schema = |planned: &Planned| match planned {
            Planned::Files(dataset) => dataset.schema.clone(),
            Planned::Table(relation, _) => {
                Scan::new(relation, (0..relation.columns.len()).collect(), Vec::new()).schema().clone()
            }
        };
        self.0.iter().map(|(name, planned)| (name.clone(), schema(planned))).collect()
    }

    /// Whether one is another program's CSV that has no commas between its fields, and so may have points between thousands.
    pub async fn may_group_by_points(&self) -> Result<bool> {
        for (_, planned) in &self.0 {
            let Planned::Files(dataset) = planned else { continue };
            let first = dataset.listing.files.iter().find(|listed| listed.bytes > 0 && listed.manifest.is_none());
            let Some(listed) = first.cloned() else { continue };
            let Opened::Text(bytes) = Opened::open(&listed.location).await? else { continue };
            let inference =
                Inference::new(dataset.listing.files.clone(), TextInput::default(), Default::default(), None);
            let separator = blocking(move || {
                let watch = Some(Watch::new(&inference));
                let file = TextFile::open_watched(&listed, bytes, &TextInput::default(), &TimeZone::UTC, true, watch)?;
                Ok::<_, Error>(file.spelled.layout.field_terminator)
            });
            if separator.await? != ',' {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Those that are read from the database.
    pub fn relations(&self) -> impl Iterator<Item = &Relation> {
        self.0.iter().filter_map(|(_, planned)| match planned {
            Planned::Table(relation, _) => Some(relation.as_ref()),
            Planned::Files(_) => None,
        })
    }

    /// Reads them into the stage. `pool` is needed if there are [`Lookups::relations`].
    pub async fn load(&self, stage: &Stage, pool: Option<&Arc<Pool>>) -> Result<()> {
        let rows = |(index, (_, planned)): (usize, &(String, Planned))| match planned {
            Planned::Files(dataset) => Some(dataset.clone().read_all()),
            Planned::Table(relation, tally) => {
                let scan = Scan::new(relation, stage.query.lookup_columns(index).to_vec(), Vec::new());
                let feed = Feed::new(scan, &[], 0, relation.label(), tally.clone());
                // The flags that would keep a value of the source do nothing for a lookup.
                let reword = |error: Error| match error.fault() {
                    Fault::Data => {
                        Error::data(error.to_string(), "correct it, or name a view that casts the column to text")
                    }
                    _ => error,
                };
                pool.map(|pool| pool.read(Arc::new(feed), Split::default()).map_err(reword).boxed())
            }
        };
        stage.load_lookups(self.0.iter().enumerate().filter_map(rows).collect()).await
    }
}

impl Transform {
    pub(crate) fn reads_tables(&self) -> bool {
        self.lookups.iter().any(|(_, lookup)| matches!(lookup, Lookup::Table(_)))
    }

    /// Makes it mean the same on every machine: `now()` is fixed, and its lookups' paths, which it returns, are full URIs.
    pub(crate) fn make_portable(&mut self, engine: &Engine) -> Result<Vec<Location>> {
        self.now = Some(SystemTime::now());
        let mut locations = Vec::new();
        for (_, lookup) in &mut self.lookups {
            if let Lookup::Files(path) = lookup {
                let location = engine.stores.resolve(path)?;
                *path = location.to_string();
                locations.push(location);
            }
        }
        Ok(locations)
    }
}

async fn plan_files(dataset: Result<Dataset>, tally: &Tally) -> Result<Planned> {
    let dataset = dataset?;
    dataset.listing.check_complete().await?;
    tally.add(&dataset::damage::check(&dataset.listing.files, tally.allowed()).await?);
    Ok(Planned::Files(Arc::new(dataset)))
}

async fn plan_table(
    database: &mut dyn Database,
    name: &str,
    transform: &Transform,
    tally: &Arc<Tally>,
) -> Result<Planned> {
    let relation =
        database.describe(&Selection::Table { name: name.to_owned(), filter: None }, &ReadOptions::default()).await?;
    refuse_hidden_columns(&relation, Some(transform))?;
    tally.note_row_security(&relation);
    Ok(Planned::Table(Box::new(relation), tally.clone()))
}

/// Refuses to take all columns of a table of which the account sees only some. A transform without `*` names its own.
pub fn refuse_hidden_columns(relation: &Relation, transform: Option<&Transform>) -> Result<()> {
    if !relation.hides_columns || transform.is_some_and(|transform| !transform.sql.contains('*')) {
        return Ok(());
    }
    let readable: Vec<_> = relation.columns.iter().map(|column| column.name.as_str()).collect();
    Err(Error::new(
        format!("this account may read only some columns of {}: {}", relation.label(), readable.join(", ")),
        "grant SELECT on the whole table, or name the columns: with [[columns]], or in a transform that has no `*`",
    ))
}
