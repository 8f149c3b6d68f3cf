use datafusion::common::{DataFusionError, SchemaError};

/// A cause, with its place in the SQL where that is known, and what to do about it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub cause: String,
    pub help: String,
    /// Whether some row is at fault, and not the query alone.
    pub is_of_data: bool,
}

impl Error {
    pub(crate) fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: help.into(), is_of_data: false }
    }

    pub(crate) fn planning(error: DataFusionError) -> Self {
        let start = error.diagnostic().and_then(|diagnostic| diagnostic.span).map(|span| span.start);
        let place = start.map(|at| format!(" at line {}, column {}", at.line, at.column)).unwrap_or_default();
        if let DataFusionError::SchemaError(problem, _) = error.find_root()
            && let SchemaError::FieldNotFound { field, valid_fields } = problem.as_ref()
        {
            let likeness =
                |name: &&str| (strsim::jaro_winkler(&field.name.to_lowercase(), &name.to_lowercase()) * 1e6) as u32;
            let nearest = valid_fields.iter().map(|column| column.name.as_str()).max_by_key(likeness);
            let help =
                nearest.map_or("check the FROM clause".to_owned(), |name| format!("the nearest name is `{name}`"));
            return Self::new(format!("the transform names an unknown column `{}`{place}", field.flat_name()), help);
        }
        Self::new(
            format!("the transform is not valid{place}: {}", message(&error)),
            "correct the SQL; its rows are the table `source`, where a number or a date that is carried as text needs a CAST",
        )
    }

    /// For valid SQL of which no run can be planned.
    pub(crate) fn unrunnable(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::NotImplemented(_) => Self::new(
                "the transform has a correlated subquery, a lateral join or another part that cannot be run",
                "write a join, with row_number() to pick one row; to unnest an array, SELECT unnest(a)",
            ),
            _ => Self::planning(error),
        }
    }

    pub(crate) fn running(error: &DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::ResourcesExhausted(detail) => Self::new(
                format!("the transform does not fit in memory: {}", detail.lines().last().unwrap_or_default()),
                "raise [[memory-limit]]; sorts and GROUP BY spill, but lookups, window partitions and count(DISTINCT) do not",
            ),
            DataFusionError::IoError(cause) => Self::new(
                format!("the transform cannot use its temporary files: {cause}"),
                "free some space, or name another directory in TMPDIR",
            ),
            _ => Self {
                is_of_data: true,
                ..Self::new(
                    format!("the transform failed: {}", message(error)),
                    "correct the expression: cast to a wider type, or guard it with TRY_CAST, NULLIF or CASE",
                )
            },
        }
    }
}

fn message(error: &DataFusionError) -> String {
    match error.find_root() {
        DataFusionError::SQL(cause, _) => cause.to_string().trim_start_matches("sql parser error: ").to_owned(),
        root => root.message().trim().to_owned(),
    }
}
