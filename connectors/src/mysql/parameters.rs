//! Values in the form in which MySQL takes them.

use std::ops::Range;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use jiff::SignedDuration;

use super::settings;
use super::wire::Session;
use super::zone::Offsets;
use crate::db::calendar::{EPOCH, MICROS_PER_SECOND};
use crate::db::geometry::Geometry;
use crate::db::write::{Cell, Cells, TargetColumn};
use crate::{Error, ErrorKind, Result};

/// Makes a geometry from what [`write_geometry`] sends. MariaDB makes NULL of one that it cannot use, and `''` is an error.
pub const FROM_BINARY: &str = "IF(? IS NULL, NULL, COALESCE(ST_GeomFromWKB(SUBSTRING(CAST(? AS BINARY), 11), CAST(LEFT(CAST(? AS BINARY), 10) AS UNSIGNED)), ''))";
/// The same for MySQL 8, which would take latitude first.
pub const FROM_BINARY_WITH_AXES: &str = "ST_GeomFromWKB(SUBSTRING(CAST(? AS BINARY), 11), \
     CAST(LEFT(CAST(? AS BINARY), 10) AS UNSIGNED), 'axis-order=long-lat')";

/// Appends the SRID in ten digits, and then WKB, which all servers read alike.
pub fn write_geometry(text: &[u8], column: &TargetColumn, out: &mut Vec<u8>) -> Result<()> {
    let geometry = Geometry::parse(text).ok_or_else(|| {
        Error::new(format!("the value for column '{}' is no geometry that MySQL can hold", column.name))
            .kind(ErrorKind::BadData)
            .help("give WKT, or WKB in hex, with no Z, no M and no empty point")
    })?;
    out.extend_from_slice(format!("{:010}", geometry.srid).as_bytes());
    geometry.write_binary(out);
    Ok(())
}

/// Sends instants as local times of the session's zone, in which defaults and triggers run.
///
/// A local time cannot name an instant in an hour that comes twice. For rows that have one, the session moves to the
/// zone's present offset, where every instant has its own name and `NOW()` stays as it is.
#[derive(Default)]
pub struct LocalTimes {
    /// Asked for when the first instant is to be sent.
    offsets: Option<Offsets>,
    /// The offset in seconds, while the session is out of its zone.
    fixed: Option<i64>,
}

impl LocalTimes {
    /// Puts the session in the zone that the first row needs, and returns how many rows from there need the same.
    pub async fn enter(&mut self, session: &mut Session, batch: &RecordBatch) -> Result<usize> {
        let columns = batch.columns().iter().filter_map(|column| column.as_primitive_opt::<TimestampMicrosecondType>());
        let (columns, rows) = (columns.collect::<Vec<_>>(), batch.num_rows());
        if self.offsets.is_none() && !columns.is_empty() {
            self.offsets = Some(Offsets::of(session).await?);
        }
        let Some(offsets) = self.offsets.as_ref().filter(|offsets| offsets.ever_change() && rows > 0) else {
            return Ok(rows);
        };
        let is_ambiguous = |row: usize| {
            columns.iter().any(|column| {
                column.is_valid(row) && offsets.is_ambiguous(column.value(row).div_euclid(MICROS_PER_SECOND))
            })
        };
        let fixed = is_ambiguous(0).then(|| offsets.at(jiff::Timestamp::now().as_second()));
        if fixed != self.fixed {
            let name = |offset: i64| {
                format!(
                    "{}{:02}:{:02}",
                    if offset < 0 { '-' } else { '+' },
                    offset.abs() / 3600,
                    offset.abs() / 60 % 60
                )
            };
            let zone = fixed.map_or_else(|| session.zone.clone(), name);
            settings::set_zone(session, &zone).await?;
            self.fixed = fixed;
        }
        Ok((1..rows).find(|&row| is_ambiguous(row) != fixed.is_some()).unwrap_or(rows))
    }

    /// Puts the session back in its own zone, in which all other SQL must run.
    pub async fn leave(&mut self, session: &mut Session) -> Result<()> {
        if self.fixed.take().is_some() {
            settings::set_zone(session, &session.zone.clone()).await?;
        }
        Ok(())
    }

    /// Refuses an instant that a trigger or a generated column would see at another local time than its own.
    pub fn check(&self, cells: &[Cells<'_>], rows: Range<usize>) -> Result<()> {
        let Some((fixed, offsets)) = self.fixed.zip(self.offsets.as_ref()) else { return Ok(()) };
        for cells in cells {
            let Some(step) = cells.column.limits.local_time_step else { continue };
            let is_moved = |row| {
                let Cell::Timestamp(micros) = cells.get(row) else { return false };
                let instant = micros.div_euclid(MICROS_PER_SECOND);
                (instant + fixed).div_euclid(step) != (instant + offsets.at(instant)).div_euclid(step)
            };
            if rows.clone().any(is_moved) {
                let cause = format!(
                    "the row has an instant in an hour that the clocks repeat, so a trigger or a generated column would \
                     see column '{}' an hour off; export through a [[staging-table]] that has neither",
                    cells.column.name
                );
                return Err(Error::new(cause).kind(ErrorKind::BadData));
            }
        }
        Ok(())
    }

    /// The server refuses one that is out of its range.
    pub fn write(&self, micros: i64, out: &mut Vec<u8>) {
        use std::io::Write;
        let in_zone = || self.offsets.as_ref().map_or(0, |offsets| offsets.at(micros.div_euclid(MICROS_PER_SECOND)));
        let shift = self.fixed.unwrap_or_else(in_zone) * MICROS_PER_SECOND;
        let local = EPOCH.saturating_add(SignedDuration::from_micros(micros.saturating_add(shift)));
        drop(write!(out, "{} {}", local.date(), local.time()));
    }
}
