//! The two sets of defaults. Below the command line there are only settings.

use sqarrow_engine::{Error, LossKind, OnUnrepresentable, Result, Types, Zone};

pub struct Defaults {
    /// Sqoop's grammar, logs and exit status, and the side effects that its scripts count on.
    pub is_sqoop: bool,
    pub types: Types,
    pub even_splits: bool,
    pub time_zone: Zone,
    pub on_unrepresentable: OnUnrepresentable,
    /// What Sqoop's bytes, and its way of reading them, make unavoidable. They are still counted.
    pub import_losses: &'static [LossKind],
    pub export_losses: &'static [LossKind],
    /// With no text flags, enclose the values that Sqoop's text cannot hold.
    pub lossless_text: bool,
    pub success_marker_on_append: bool,
    /// Refuse a query with no `$CONDITIONS`, or with several mappers and no split column.
    pub strict_queries: bool,
    /// An export takes short rows, rounds, leaves out unknown fields and upserts on any key, as Sqoop's does.
    pub lenient_exports: bool,
    /// An export commits every so many rows.
    pub commits_as_it_goes: bool,
    /// An export inserts by COPY or LOAD DATA wherever the result is the same.
    pub prefers_bulk: bool,
    /// An increment that appends passes over its `--merge-key`.
    pub append_drops_merge_key: bool,
    /// A driver parameter that is unknown is only warned of.
    pub lenient_parameters: bool,
    /// An export's `--validate` counts the whole table.
    pub validates_whole_table: bool,
    /// An export takes a bare 64-bit integer for a time's milliseconds.
    pub assumes_sqoop_millis: bool,
    /// An export works out nothing about CSV that its flags leave unsaid.
    pub reads_csv_as_told: bool,
    /// An export reads NULL only by its `--input-...` flags, and those for output may differ from them.
    pub input_flags_stand_alone: bool,
    /// `--direct` writes text as `psql` and `mysqldump` did.
    pub direct_writes_dump_text: bool,
    /// A new Hive table's text has Sqoop's delimiters and NULL, and no escapes.
    pub bare_hive_text: bool,
    /// An export from `--hcatalog-table` leaves the layout of text to the table.
    pub hcatalog_overrules_text_flags: bool,
    /// What `merge` allows.
    pub merge_losses: &'static [LossKind],
    // The fields of `Increment` that have these names. The first holds for `merge` too.
    pub merges_to_one_file: bool,
    pub reports_local_time: bool,
    pub skips_empty_target: bool,
    pub joins_any_target: bool,
    pub trusts_last_value: bool,
    pub waits_for_clock: bool,
    pub keeps_aged_rows: bool,
    // Those of `HiveImport`.
    pub matches_by_position: bool,
    pub allows_unmatched_columns: bool,
    pub ignores_text_settings: bool,
    pub accepts_similar_table: bool,
    pub writes_sqoop_statements: bool,
}

impl Defaults {
    /// Refuses something typed that would have no effect. Sqoop passes over such things, so its scripts get a warning.
    pub fn without_effect(&self, cause: impl Into<String>, remedy: impl Into<String>) -> Result<()> {
        if !self.is_sqoop {
            return Err(Error::new(cause, remedy));
        }
        log::warn!("{}", cause.into());
        Ok(())
    }
}

pub static SQARROW: Defaults = Defaults {
    is_sqoop: false,
    types: Types::Native,
    even_splits: false,
    time_zone: Zone::Utc,
    on_unrepresentable: OnUnrepresentable::Fail,
    import_losses: &[],
    export_losses: &[],
    lossless_text: true,
    success_marker_on_append: true,
    strict_queries: false,
    lenient_exports: false,
    commits_as_it_goes: false,
    prefers_bulk: true,
    append_drops_merge_key: false,
    lenient_parameters: false,
    validates_whole_table: false,
    assumes_sqoop_millis: false,
    reads_csv_as_told: false,
    input_flags_stand_alone: false,
    direct_writes_dump_text: false,
    bare_hive_text: false,
    hcatalog_overrules_text_flags: false,
    merge_losses: &[],
    merges_to_one_file: false,
    reports_local_time: false,
    skips_empty_target: false,
    joins_any_target: false,
    trusts_last_value: false,
    waits_for_clock: false,
    keeps_aged_rows: false,
    matches_by_position: false,
    allows_unmatched_columns: false,
    ignores_text_settings: false,
    accepts_similar_table: false,
    writes_sqoop_statements: false,
};

pub static SQOOP: Defaults = Defaults {
    is_sqoop: true,
    types: Types::Sqoop,
    even_splits: true,
    time_zone: Zone::System,
    on_unrepresentable: OnUnrepresentable::NullForZeroDates,
    import_losses: &[
        LossKind::DelimiterInValue,
        LossKind::QuoteInValue,
        LossKind::NullMarkerInValue,
        LossKind::TimeCutToMillis,
        LossKind::ClockChange,
        LossKind::JulianInHive,
        LossKind::RoundedToColumn,
        LossKind::SeparatorInKey,
        LossKind::KeyOnlyRow,
        LossKind::ServerWarning,
    ],
    export_losses: &[
        LossKind::IgnoredFields,
        LossKind::HiveNullMarker,
        LossKind::EmptyAsNull,
        LossKind::QuoteInValue,
        LossKind::NullMarkerInValue,
        LossKind::ClockChange,
        LossKind::RepeatedKey,
        LossKind::SkippedRow,
        LossKind::StaleSequence,
    ],
    lossless_text: false,
    success_marker_on_append: false,
    strict_queries: true,
    lenient_exports: true,
    commits_as_it_goes: true,
    prefers_bulk: false,
    append_drops_merge_key: true,
    lenient_parameters: true,
    validates_whole_table: true,
    assumes_sqoop_millis: true,
    reads_csv_as_told: true,
    input_flags_stand_alone: true,
    direct_writes_dump_text: true,
    bare_hive_text: true,
    hcatalog_overrules_text_flags: true,
    merge_losses: &[LossKind::RepeatedKey],
    merges_to_one_file: true,
    reports_local_time: true,
    skips_empty_target: true,
    joins_any_target: true,
    trusts_last_value: true,
    waits_for_clock: true,
    keeps_aged_rows: true,
    matches_by_position: true,
    allows_unmatched_columns: true,
    ignores_text_settings: true,
    accepts_similar_table: true,
    writes_sqoop_statements: true,
};
