//! The directory in which rows wait on their way to or from Hive, closed to other users.

use sqarrow_connectors::store::Location;

use crate::files::publish::{make_dirs, new_run_id};
use crate::{HiveTable, Result};

pub struct Scratch {
    outer: Location,
    /// HiveServer2 may work as a user of its own. It can then pass through, to a name that nobody can list or guess.
    is_for_server: bool,
    pub rows: Location,
}

impl Scratch {
    /// Under `/tmp` on the file system of `database`. Nothing is created yet.
    pub fn new(database: &Location, table: &HiveTable) -> Result<Self> {
        let outer = database.root().join(&format!("tmp/sqarrow-{}", new_run_id()));
        let rows = outer.join(&sqarrow_connectors::store::secret_name()?);
        Ok(Self { outer, is_for_server: table.beeline.is_some(), rows })
    }

    pub async fn create(&self) -> Result<()> {
        make_dirs(&self.outer).await?;
        Ok(self.outer.set_mode(if self.is_for_server { 0o711 } else { 0o700 }).await?)
    }

    /// The same, for rows that Hive writes. It replaces the directory that it is given, so that lies one deeper.
    pub async fn create_for_hive(&self) -> Result<Location> {
        self.create().await?;
        self.rows.make_dir().await?;
        if self.is_for_server {
            self.rows.set_mode(0o777).await?;
        }
        Ok(self.rows.join("rows"))
    }

    pub fn into_directory(self) -> Location {
        self.outer
    }

    pub async fn remove(&self) {
        if let Err(error) = self.outer.remove().await {
            log::warn!("the rows' copy in {} is left behind: {error}", self.outer);
        }
    }
}
