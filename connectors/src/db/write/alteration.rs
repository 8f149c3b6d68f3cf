//! Values that a column would store as others, with no error.

use std::any::Any;
use std::fmt::Debug;

use arrow::array::ArrayRef;

use crate::Result;

/// A way in which a column alters some values, which the client can tell by itself.
pub trait Alteration: Any + Debug + Send + Sync {
    /// Whether the column would hold something other than `value`.
    fn affects(&self, value: &[u8]) -> bool;

    /// What would happen to such a value in a column of this type, and the remedy.
    fn explain(&self, sql_type: &str) -> (String, String);
}

/// What a database's own connection needs to ask the server whether it would keep a column's values.
pub trait ServerCheck: Any + Debug + Send + Sync {
    /// The values as they must be sent, if that is not as they are.
    fn for_server(&self, values: &ArrayRef) -> Result<Option<ArrayRef>>;
}

/// A value that the column would not keep.
pub struct Altered {
    pub row: usize,
    pub reason: String,
    pub is_rounded: bool,
}
