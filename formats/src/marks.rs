//! Field metadata by which a file's reader says more than an Arrow type can.

/// Arrow's keys for an extension type.
pub const EXTENSION: &str = "ARROW:extension:name";
pub const EXTENSION_METADATA: &str = "ARROW:extension:metadata";

/// The extension of strings that hold a UUID.
pub const UUID: &str = "arrow.uuid";
/// The extension of strings of JSON.
pub const JSON: &str = "arrow.json";
/// The extension of geometry as well-known binary. Its metadata is JSON, with the `crs` if that is known.
pub const WKB: &str = "geoarrow.wkb";
/// The extension of a struct that has a member for each branch of a union, and a value in at most one.
pub const UNION: &str = "sqarrow.union";

/// The key of a column whose values are only the raw form of what its writer reads back. The value names that.
pub const UNREADABLE: &str = "sqarrow:unreadable";
/// The key of a column of text in which a union's strings can no longer be told from its numbers and booleans.
pub const UNION_AS_TEXT: &str = "sqarrow:union_as_text";
/// The key of a column that only numbers the rows of a data frame, and that a table need not have.
pub const ROW_NUMBERS: &str = "sqarrow:row_numbers";
/// The value of [`ROW_NUMBERS`] for integers that may as well be ids.
pub const PERHAPS: &str = "perhaps";
/// The key of a column of strings in which a database that has no types for expressions has given numbers.
pub const COMPUTED_NUMBERS: &str = "sqarrow:computed_numbers";
/// The key of a column of integers in which Sqoop says that it stored dates or times, as milliseconds.
pub const SQOOP_MILLIS: &str = "sqarrow:sqoop_millis";
/// The key of a column of strings that are numbers with no exact Arrow form.
pub const NUMBER_AS_TEXT: &str = "sqarrow:number_as_text";
