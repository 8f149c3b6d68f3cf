//! How a reader knows that its listing is of one publication.

use sqarrow_connectors::store::Location;

use super::INTENT;
use crate::state::manifest;
use crate::{Error, Result};

/// Which publication a directory held at one moment. Each brings a new manifest.
pub struct Stamp {
    directory: Location,
    manifest_version: Option<String>,
}

impl Stamp {
    /// A target of imports has an entry of one of these names, even while it is published.
    pub const MARKS: [&str; 2] = [manifest::FILE_NAME, INTENT];

    /// It fails while a run is publishing.
    pub async fn take(directory: &Location) -> Result<Self> {
        if directory.join(INTENT).exists().await? {
            return Err(Error::transient(
                format!("{directory} may be incomplete: a run is publishing it, or died while it did"),
                "try again; after a crash, the next import to that directory repairs it",
            ));
        }
        let manifest = directory.join(manifest::FILE_NAME).entry().await?;
        Ok(Self { directory: directory.clone(), manifest_version: manifest.map(|entry| entry.version) })
    }

    /// It fails if a publication has begun since.
    pub async fn confirm(&self) -> Result<()> {
        if Self::take(&self.directory).await?.manifest_version == self.manifest_version {
            return Ok(());
        }
        Err(Error::transient(format!("{} was changed while it was listed", self.directory), "run the job again"))
    }
}
