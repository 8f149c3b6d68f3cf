//! From the files in staging to the published directory: the merge, the manifest and the cursor.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::load::FileLoad;
use super::rewrite::Rewriter;
use crate::files::changes::Policy;
use crate::files::read::Listing;
use crate::files::rewrite::{Old, Rewrite};
use crate::pipeline::{NextCursor, Provenance, Staged};
use crate::state::Definition;
use crate::state::cursor::Cursor;
use crate::state::file_source::FileSource;
use crate::state::manifest::{self, Manifest};
use crate::{Error, LossKind, Report, Result};

/// The losses after which a value may read back as NULL.
const MAKE_NULL: [LossKind; 4] =
    [LossKind::Unrepresentable, LossKind::ZeroDate, LossKind::NullMarkerInValue, LossKind::DelimiterInValue];

impl FileLoad {
    /// Gives the figures of the staged files.
    pub(super) fn describe_files(&self, report: &mut Report) {
        let (files, shape) = (&self.manifest.files, &self.shape);
        report.target = self.target.location.to_string();
        report.hive_table = self.target.table.as_ref().map(|table| table.full_name());
        report.files = files.len();
        report.rows = files.iter().map(|file| file.rows).sum();
        report.bytes = files.iter().map(|file| file.bytes).sum();
        if self.input.scan.plan().stored_as.is_none() {
            let lineage = self.input.scan.plan().provenance.lineage.as_ref();
            report.numbers_as_text = shape.numbers_as_text(lineage.map_or(&[], |lineage| &lineage.money_as_text));
            report.renamed = shape.renamed();
            report.avro_schema = shape.avro_schema();
        }
    }

    /// That of the run's new files. The `merge` tool's have none.
    pub(super) fn file_source(&self) -> Option<FileSource> {
        let plan = self.input.scan.plan();
        let Provenance { place, scope, lineage, cursor, .. } = &plan.provenance;
        plan.stored_as.is_none().then(|| FileSource::new(place, scope, lineage.as_ref(), cursor.clone()))
    }

    /// What holds for the new rows, as they read back. A Hive table has types of its own.
    fn definition(&self) -> Definition {
        let columns = self.manifest.columns.iter().chain(&self.manifest.partition_columns);
        let names = columns.filter(|_| self.target.table.is_none()).map(|column| (&column.source_name, &column.name));
        let mut definition = self.input.definition().of_copies(names);
        if self.input.losses.counts().iter().any(|((_, kind), _)| MAKE_NULL.contains(kind)) {
            definition.not_null.clear();
        }
        definition
    }

    /// Writes again the stored files that lose rows.
    pub(super) async fn stage(&mut self, mut rewrite: Option<Rewrite>, report: &mut Report) -> Result<Staged> {
        let (run, staging) = (self.input.run.clone(), self.staging()?.clone());
        if let Some((changes, files)) = self.merging.take() {
            staging.key.as_deref().map_or(Ok(()), |key| key.check_is_exact(&self.input.losses))?;
            let mut files: Vec<_> = files.into_iter().map(Old::new).collect();
            let replaced = changes.apply(&mut files, Policy::Replace, &run.budget).await?.replaced;
            files.retain(Old::loses_rows);
            log::info!("{replaced} old row(s) are replaced, by rewriting {} file(s).", files.len());
            rewrite = Some(Rewrite { files, as_one: false, are_of_target: true, claimed: Default::default() });
        }
        let is_own_result = rewrite.as_ref().is_none_or(|rewrite| !rewrite.are_of_target);
        if let Some(Rewrite { mut files, as_one, are_of_target, claimed }) = rewrite {
            let own = self.file_source();
            for file in self.existing.files.iter_mut().filter(|file| claimed.contains(&file.path)) {
                file.source.clone_from(&own);
            }
            for old in files.iter_mut().filter(|_| are_of_target) {
                let recorded = old.listed.recorded().and_then(|file| file.source.clone());
                old.source = if claimed.contains(&old.listed.relative) { own.clone() } else { recorded };
            }
            for listed in files.iter().map(|old| &old.listed).filter(|_| are_of_target) {
                // Hadoop would check a new file of the same name against it.
                let checksums = format!("{}.{}.crc", listed.directory(), listed.location.name());
                self.removed.extend(self.target.location.join(&checksums).exists().await?.then_some(checksums));
                self.removed.push(listed.relative.clone());
            }
            let mut fresh = Vec::new();
            if as_one && !self.manifest.files.is_empty() {
                fresh = Listing::described_by(&staging.directory, Some(self.manifest.clone())).await?.files;
                for listed in &fresh {
                    let mut old = Old::new(listed.clone());
                    old.source.clone_from(&own);
                    files.push(old);
                }
                self.manifest.files.clear();
            }
            let first_number = if as_one { 0 } else { self.first_number + self.input.splits().len() as u64 };
            let rewriter = Rewriter { as_one, first_number, at_once: run.connections() };
            self.manifest.files.extend(rewriter.rewrite(&staging, files).await?);
            for listed in fresh {
                listed.location.remove().await?;
            }
        }
        if run.job.increment.is_none() && self.manifest.files.is_empty() && self.first_number == 0 {
            self.write_empty_file().await?;
        }
        if is_own_result {
            self.describe_files(report);
        }
        let run = self.publication.as_ref().map(|publication| publication.run.clone()).unwrap_or_default();
        Ok(Staged { run, directory: staging.directory, manifest: self.manifest.clone(), removed: self.removed.clone() })
    }

    /// One empty file tells readers the schema. In a fixed partition, it also takes the place of the old rows.
    async fn write_empty_file(&mut self) -> Result<()> {
        self.manifest.files =
            Arc::new(self.staging()?.clone()).write(self.first_number, stream::empty().boxed(), true).await?;
        Ok(())
    }

    /// Puts a cursor in the place of those that it supersedes. Returns whether the target changes at all.
    async fn advance(&mut self, next: NextCursor) -> Result<bool> {
        let (NextCursor { cursor, supersedes, creates_target }, target) = (next, self.target.clone());
        let is_refresh = self.input.run.job.is_full_refresh();
        let is_changed = is_refresh || !(self.manifest.files.is_empty() && self.removed.is_empty());
        let is_emptied = || target.listing.files.iter().all(|listed| self.removed.contains(&listed.relative));
        if self.manifest.files.is_empty() && (is_refresh || (target.table.is_none() && is_emptied())) {
            self.write_empty_file().await?;
        }
        let is_superseded = |old: &Cursor| {
            Some(&old.source) == supersedes.as_ref()
                || (is_refresh && old.history.partition == cursor.history.partition)
        };
        let old: Vec<_> = self.existing.cursors.extract_if(.., |old| is_superseded(old)).collect();
        for name in old.iter().flat_map(Cursor::files).filter(|name| cursor.files().all(|kept| kept != *name)) {
            self.removed.extend(target.location.join(name).exists().await?.then(|| name.clone()));
        }
        let is_unwanted = old.is_empty() && !creates_target && target.table.is_none();
        let is_news = is_changed || !(is_unwanted || old.iter().any(|old| old.is_like(&cursor)));
        self.existing.cursors.push(cursor);
        Ok(is_news)
    }

    pub(super) async fn publish(&mut self, cursor: Option<NextCursor>, report: &mut Report) -> Result<()> {
        self.turn = None;
        let is_news = match cursor {
            Some(cursor) => self.advance(cursor).await?,
            None => true,
        };
        let mut publication = self.publication.take().ok_or_else(|| Error::internal("there is no lock"))?;
        let (plan, existing) = (self.input.scan.plan(), std::mem::take(&mut self.existing));
        let Provenance { place, table, origin, lineage, .. } = plan.provenance.clone();
        let last_run = plan.stored_as.is_none().then(|| manifest::Run {
            id: publication.run.clone(),
            finished: format!("{:.0}", jiff::Timestamp::now()),
            database: place,
            table,
            origin,
            lineage,
            codec: self.shape.codec,
            point_in_time: report.point_in_time,
        });
        let mut definition = self.definition();
        existing.definition.iter().for_each(|old| definition.narrow_to(old));
        let manifest = Manifest { cursors: existing.cursors, last_run, definition, ..self.manifest.clone() };
        publication.removed = std::mem::take(&mut self.removed);
        match self.target.owner() {
            _ if !is_news => drop(publication.abort(Error::interrupted()).await),
            Some(table) => report.replaced = table.publish(publication, manifest, existing.files).await?,
            None => {
                report.replaced =
                    publication.commit(manifest, existing.files, self.target.output.success_marker).await?
            }
        }
        match &self.target.table {
            Some(table) => table.load(&self.input.run.progress).await,
            None => Ok(()),
        }
    }
}
