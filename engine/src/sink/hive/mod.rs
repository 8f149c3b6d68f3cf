//! Loading a Hive table: through the Metastore, or by Hive itself.

mod columns;
mod cursor;
mod guard;
mod hand_over;
mod load;
mod load_data;
mod origin;
mod register;
mod script;
mod sink;

pub use load::{Route, TableLoad};
pub use sink::HiveSink;
