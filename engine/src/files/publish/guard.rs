//! What a target must be before a run may write to it, or remove what it holds.

use sqarrow_connectors::hive::partition_path;
use sqarrow_connectors::store::Location;

use super::contents::{self, Owner};
use super::governed::{LogCheck, Purpose};
use super::tree::{self, Tree};
use crate::{Engine, Error, IfExists, Result};

/// What a run knows that bears on its target.
#[derive(Clone)]
pub struct Guard<'a> {
    engine: &'a Engine,
    /// The files and directories that the run reads.
    pub sources: Vec<Location>,
    pub owner: Owner,
    /// The target is named after its table, so another table's data must not be replaced there.
    pub keeps_origin: bool,
    /// The target is emptied once Hive has loaded it, also if the run only adds to it.
    pub is_consumed: bool,
    /// The one partition that gets rows, ending in `/`, if that is known before they are read.
    pub partition: Option<String>,
    /// The columns by which the run partitions its rows, if that is known before they are read.
    pub partition_columns: Option<Vec<String>>,
    pub can_append: bool,
    /// [`Guard::check_logs`] has passed the target's parent.
    pub is_parent_checked: bool,
}

impl<'a> Guard<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self {
            engine,
            sources: engine.files_read(),
            owner: Owner::Unknown,
            keeps_origin: false,
            is_consumed: false,
            partition: None,
            partition_columns: None,
            can_append: true,
            is_parent_checked: false,
        }
    }

    /// Refuses a directory in a table that a log governs.
    pub async fn check_logs(directory: &Location) -> Result<()> {
        let mut logs = LogCheck::new(Purpose::Write);
        logs.path(directory).await?;
        // A new partition of a transactional table is known by the others.
        let is_partition = |place: &Location| partition_path::parse(place.name()).is_some();
        let table = std::iter::successors(Some(directory.clone()), Location::parent).find(|place| !is_partition(place));
        if let Some(table) = table.filter(|_| is_partition(directory))
            && let Ok(sample) = Tree::sample(&table).await
        {
            logs.tree(&table, &sample).await?;
        }
        Ok(())
    }

    /// For a target that does not exist.
    pub(super) async fn check_new(&self, target: &Location) -> Result<()> {
        if self.is_parent_checked { Ok(()) } else { Self::check_logs(target).await }
    }

    /// For a target that exists. Returns the listings that it took: all that is to be replaced, or else a sample.
    pub(super) async fn check_existing(&self, target: &Location, if_exists: IfExists) -> Result<Tree> {
        self.check_new(target).await?;
        let mut sample = Tree::sample(target).await?;
        LogCheck::new(Purpose::Write).tree(target, &sample).await?;
        match if_exists {
            IfExists::Fail => Err(self.already_exists(target).await),
            _ if if_exists == IfExists::Replace || self.is_consumed => self.check_replace(target).await,
            IfExists::ReplacePartitions => {
                self.check_surroundings(target)?;
                if self.sources.iter().any(|source| self.engine.stores.holds(target, source)) {
                    let mut partitions = sample.of("").iter().filter(|entry| tree::is_partition(entry));
                    partitions.try_for_each(|entry| self.check_sources(&target.join(&entry.name)))?;
                }
                if let Some(partition) = &self.partition {
                    sample.0.append(&mut contents::survey(target, partition, self.owner).await?.0);
                }
                Ok(sample)
            }
            _ => Ok(sample),
        }
    }

    /// Refuses a directory that must not be emptied. Returns all that it holds.
    pub async fn check_replace(&self, target: &Location) -> Result<Tree> {
        self.check_place(target)?;
        let tree = contents::survey(target, "", self.owner).await?;
        if self.owner == Owner::Unknown {
            // Everyone's home on HDFS lies beside this user's, and so do the targets of many scripts.
            let beside_home =
                target.cluster_home().and_then(|home| home.parent()).map(|homes| homes.join(target.name()));
            if beside_home.is_some_and(|home| self.engine.stores.is_same(target, &home)) && !contents::is_marked(&tree)
            {
                return Err(refusal(target, "may be a home directory, and has no manifest or _SUCCESS"));
            }
            self.partition_columns
                .iter()
                .try_for_each(|columns| contents::check_partitioning(target, &tree, columns))?;
        }
        Ok(tree)
    }

    /// Refuses a directory that must not be emptied, whatever it holds.
    pub fn check_place(&self, target: &Location) -> Result<()> {
        self.check_surroundings(target).and_then(|()| self.check_sources(target))
    }

    fn check_surroundings(&self, target: &Location) -> Result<()> {
        let stores = &self.engine.stores;
        let local = |path: Option<std::path::PathBuf>| stores.local(&path?);
        let places = [
            ("the root", Some(target.root())),
            ("the working directory", local(std::env::current_dir().ok())),
            ("the home directory", local(std::env::home_dir())),
            ("a home directory", target.cluster_home()),
        ];
        for (what, place) in places {
            if let Some(place) = place.filter(|place| stores.holds(target, place)) {
                let relation = if stores.is_same(target, &place) { "is" } else { "holds" };
                return Err(refusal(target, &format!("{relation} {what}")));
            }
        }
        Ok(())
    }

    fn check_sources(&self, directory: &Location) -> Result<()> {
        match self.sources.iter().find(|source| self.engine.stores.holds(directory, source)) {
            Some(source) => Err(refusal(directory, &format!("holds {source}, which this run reads"))),
            None => Ok(()),
        }
    }

    /// It offers a replace only where that would be allowed.
    async fn already_exists(&self, target: &Location) -> Error {
        let remedy = match self.check_replace(target).await {
            Ok(_) if self.can_append => {
                "replace it with [[delete-target-dir]], add to it with [[append]], or name another"
            }
            Ok(_) => "replace it with [[delete-target-dir]], or name another",
            Err(_) => "name a directory for this data set alone; that one holds other things, or is needed for them",
        };
        Error::new(format!("the target {target} already exists"), remedy)
    }
}

fn refusal(target: &Location, reason: &str) -> Error {
    Error::new(
        format!("{target} is not replaced, because it {reason}"),
        "name a directory for this data set alone; check the path for an unset variable",
    )
}
