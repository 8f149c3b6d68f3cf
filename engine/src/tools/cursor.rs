//! The `cursor` tool: showing, forgetting and moving a target's cursors.

use sqarrow_connectors::store::Location;

use crate::files::publish::{self, Guard, Publication, new_run_id};
use crate::state::cursor::Cursor;
use crate::state::manifest::Manifest;
use crate::{Database, Engine, Error, HiveTable, IfExists, Result, Zone};

/// Where cursors are kept.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum CursorTarget {
    Directory(String),
    Hive(HiveTable),
}

/// Where the increments of one source stand.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CursorInfo {
    pub id: String,
    /// The table or query, and its database.
    pub source: String,
    pub check_column: String,
    pub last_value: Option<String>,
    /// The next run reads from this value, in case of late commits.
    pub reads_from: Option<String>,
    pub open_transactions: usize,
    /// The run that wrote it.
    pub run: String,
}

/// What is to become of a cursor. It stays as it is where nothing is set.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CursorMove {
    /// The new value, or `Some(None)` for the first row.
    pub last_value: Option<Option<String>>,
    /// Where the source is now. It is not connected to.
    pub database: Option<Database>,
}

impl Engine {
    /// The cursors of a target, which is not locked.
    pub async fn cursors(&self, target: &CursorTarget) -> Result<Vec<CursorInfo>> {
        let directory = self.cursor_directory(target).await?;
        let cursors = publish::recovered_manifest(&directory).await?.map(|manifest| manifest.cursors);
        let info = |cursor: Cursor| CursorInfo {
            source: cursor.describe_source(),
            id: cursor.source,
            check_column: cursor.check_column,
            reads_from: if cursor.is_bare {
                cursor.value.clone()
            } else {
                cursor.low_watermark.map(|bound| bound.value)
            },
            last_value: cursor.value,
            open_transactions: cursor.pending.map_or(0, |pending| pending.writers.len()),
            run: cursor.run,
        };
        Ok(cursors.into_iter().flatten().map(info).collect())
    }

    /// Removes the cursor whose id starts with `id`. The rows stay.
    pub async fn forget_cursor(&self, target: &CursorTarget, id: &str) -> Result<()> {
        self.edit_cursor(target, id, |_| Ok(None)).await
    }

    /// Gives the cursor whose id starts with `id` another value, or its source another address.
    pub async fn move_cursor(&self, target: &CursorTarget, id: &str, to: &CursorMove) -> Result<()> {
        let database = to.database.as_ref().map(|database| database.endpoint(&Zone::Utc)).transpose()?;
        let edit = |mut cursor: Cursor| {
            if let Some(endpoint) = database {
                let old = std::mem::replace(&mut cursor.database, endpoint.to_string());
                cursor.moved_from.get_or_insert(old);
                // Transactions have other names there.
                cursor.pending = None;
            }
            let Some(value) = to.last_value.clone() else { return Ok(Some(cursor)) };
            value.as_deref().map_or(Ok(()), |value| check_value(value, &cursor))?;
            let (low_watermark, pending, delivered, row_count, sample_hashes) = Default::default();
            let key_lists = Vec::new();
            Ok(Some(Cursor {
                value,
                is_bare: true,
                key_lists,
                low_watermark,
                pending,
                delivered,
                row_count,
                sample_hashes,
                ..cursor
            }))
        };
        self.edit_cursor(target, id, edit).await
    }

    /// The new manifest is published as any other is, under the target's lock.
    async fn edit_cursor(
        &self,
        target: &CursorTarget,
        id: &str,
        edit: impl FnOnce(Cursor) -> Result<Option<Cursor>>,
    ) -> Result<()> {
        let directory = self.cursor_directory(target).await?;
        let mut publication =
            Publication::begin(&directory, IfExists::Append, &Guard::new(self), &new_run_id()).await?;
        let edited = async {
            let mut manifest = Manifest::read(&directory).await?.ok_or_else(|| no_such_cursor(&directory, id))?;
            let is_named = |cursor: &Cursor| !id.is_empty() && cursor.source.starts_with(id);
            let (named, others): (Vec<_>, _) = manifest.cursors.into_iter().partition(is_named);
            let Ok([old]) = <[Cursor; 1]>::try_from(named) else { return Err(no_such_cursor(&directory, id)) };
            let new = edit(old.clone())?;
            let mut list = Vec::new();
            for name in old.files().filter(|name| new.iter().flat_map(Cursor::files).all(|kept| kept != *name)) {
                list.extend(directory.join(name).exists().await?.then(|| name.clone()));
            }
            manifest.cursors = others;
            manifest.cursors.extend(new);
            Ok((manifest, list))
        };
        let (mut manifest, list) = match edited.await {
            Ok(edited) => edited,
            Err(error) => return Err(publication.abort(error).await),
        };
        publication.removed.extend(list);
        let files = std::mem::take(&mut manifest.files);
        publication.commit(manifest, files, false).await.map(drop)
    }

    async fn cursor_directory(&self, target: &CursorTarget) -> Result<Location> {
        let directory = match target {
            CursorTarget::Directory(path) => self.stores.resolve(path)?,
            CursorTarget::Hive(table) => return table.cursor_directory(self),
        };
        match directory.exists().await? {
            true => Ok(directory),
            false => Err(Error::new(format!("{directory} does not exist"), "name the target of an increment")),
        }
    }
}

fn no_such_cursor(directory: &Location, id: &str) -> Error {
    Error::new(
        format!("no one cursor of {directory} has an id that starts with {id:?}"),
        "`sqarrow cursor` with no action shows the ids",
    )
}

/// The column's type is known only to the source, so the old value stands in for it.
fn check_value(value: &str, cursor: &Cursor) -> Result<()> {
    let is_number = |text: &str| text.parse::<f64>().is_ok_and(f64::is_finite);
    let is_time = jiff::fmt::temporal::Pieces::parse(value).is_ok();
    let (fits, expected) = match cursor.value.as_deref() {
        Some(old) if is_number(old) => (is_number(value), "a number"),
        Some(_) => (is_time, "a time such as '2025-01-31 23:59:59'"),
        None => (is_time || is_number(value), "a number or a time"),
    };
    let cause = || format!("{value:?} is not a value that the check column `{}` can go by", cursor.check_column);
    if fits { Ok(()) } else { Err(Error::new(cause(), format!("it must be {expected}, or `none`"))) }
}
