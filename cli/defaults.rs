//! The two sets of defaults. Below the command line there are only settings.

use sqarrow_engine::{Error, LossKind, OnUnrepresentable, Result, Types, Zone};

pub struct Defaults {
    /// Logs in Sqoop's format, and the side effects that its scripts count on.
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
    ],
    lossless_text: false,
    success_marker_on_append: false,
    strict_queries: true,
    lenient_exports: true,
};
