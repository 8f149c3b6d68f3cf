//! The suite that every database connector passes.
//!
//! It also runs on users' own servers (`tests/conform`), so it reaches a database through sqarrow alone. What differs
//! between products is in `products/`, and the checks are written once.

mod exports;
mod imports;
mod memory;
#[cfg(feature = "odbc")]
mod odbc;
mod products;
mod site;
mod trino;
mod unproven;
mod values;

use crate::support::{MariaDb, MySql, Postgres, Sqlite};
use site::Site;

/// Makes a module with a test for each check. `imports` leaves out those that export.
macro_rules! suite {
    ($name:ident, $site:expr, $($groups:ident),+ $(; $attribute:meta)?) => {
        mod $name {
            use super::*;

            fn site() -> Site {
                $site
            }

            suite!(@groups [$($attribute)?] $($groups)+);
        }
    };
    (@groups $attributes:tt $($group:ident)+) => { $(suite!(@$group $attributes);)+ };
    (@imports $attributes:tt) => {
        suite!(@tests $attributes Site::check, values:
            numbers_arrive_exactly
            times_arrive_exactly_in_any_zone
            text_and_binary_arrive_exactly
            other_types_arrive_as_their_text
            long_values_arrive_whole
            a_value_that_cannot_be_held_fails_the_run
        );
        suite!(@tests $attributes Site::check, imports:
            results_of_no_row_and_of_one_row
            a_result_of_many_pages_has_each_row_once
            a_query_that_fails_midway_fails_the_run
            splits_have_each_row_once
            queries_filters_and_columns
            names_that_need_quotes
            eval_and_list_tables
            wrong_names_are_explained
            a_wrong_password_is_explained_and_not_shown
            increments_take_each_row_once
            validation_and_verify
            transforms_see_all_splits
        );
    };
    (@exports $attributes:tt) => {
        suite!(@tests $attributes Site::check_export, exports:
            numbers_survive_a_round_trip
            times_survive_a_round_trip
            text_and_binary_survive_a_round_trip
            other_types_survive_a_round_trip
            long_values_survive_a_round_trip
            several_writers_insert_each_row_once
            a_wide_table_is_exported
            updates_change_only_their_rows
            upserts_insert_only_missing_keys
            names_that_need_quotes_are_upserted
            a_refused_row_is_named
            refused_rows_are_set_aside
            an_atomic_export_is_all_or_nothing
            a_staged_export_is_all_or_nothing
            nothing_is_rounded_or_cut
        );
    };
    (@tests $attributes:tt $runner:path, $module:ident: $($check:ident)+) => {
        $(suite!(@test $attributes $runner, $module, $check);)+
    };
    (@test [$($attribute:meta)?] $runner:path, $module:ident, $check:ident) => {
        #[test]
        $(#[$attribute])?
        fn $check() {
            $runner(&site(), $module::$check);
        }
    };
}

suite!(on_postgres, Site::built_in(Postgres), imports, exports);
suite!(on_oldest_postgres, Site::postgres_at("TEST_POSTGRES_OLDEST_URL"), imports, exports);
suite!(on_newest_postgres, Site::postgres_at("TEST_POSTGRES_NEWEST_URL"), imports, exports);
suite!(on_pgbouncer, Site::pooled(), imports, exports);
suite!(on_mariadb, Site::built_in(MariaDb), imports, exports);
suite!(on_mysql, Site::built_in(MySql), imports, exports);
suite!(on_oldest_mysql, Site::oldest_mysql(), imports, exports);
suite!(on_sqlite, Site::built_in(Sqlite), imports, exports);
suite!(on_trino, Site::trino(), imports);
#[cfg(feature = "odbc")]
suite!(on_odbc_postgres, Site::odbc(Postgres), imports, exports);
#[cfg(feature = "odbc")]
suite!(on_odbc_mariadb, Site::odbc(MariaDb), imports, exports);
suite!(on_own_server, Site::own_server(), imports, exports; ignore = "tests/conform runs it on CONFORMANCE_URL");
