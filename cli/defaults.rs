//! The two sets of defaults. Below the command line there are only settings.

use sqarrow_engine::{OnUnrepresentable, Start, Types, Zone};

pub struct Defaults {
    /// Logs in Sqoop's format, and the side effects that its scripts count on.
    pub is_sqoop: bool,
    pub types: Types,
    pub even_splits: bool,
    pub time_zone: Zone,
    pub on_unrepresentable: OnUnrepresentable,
    pub success_marker_on_append: bool,
    /// Refuse a query with no `$CONDITIONS`, or with several mappers and no split column.
    pub strict_queries: bool,
    /// An export takes short rows, rounds, leaves out unknown fields and upserts on any key, as Sqoop's does.
    pub lenient_exports: bool,
    /// Where an increment starts if no value is given.
    pub start: Start,
}

pub static SQARROW: Defaults = Defaults {
    is_sqoop: false,
    types: Types::Native,
    even_splits: false,
    time_zone: Zone::Utc,
    on_unrepresentable: OnUnrepresentable::Fail,
    success_marker_on_append: true,
    strict_queries: false,
    lenient_exports: false,
    start: Start::Target,
};

pub static SQOOP: Defaults = Defaults {
    is_sqoop: true,
    types: Types::Sqoop,
    even_splits: true,
    time_zone: Zone::System,
    on_unrepresentable: OnUnrepresentable::NullForZeroDates,
    success_marker_on_append: false,
    strict_queries: true,
    lenient_exports: true,
    start: Start::Beginning,
};
