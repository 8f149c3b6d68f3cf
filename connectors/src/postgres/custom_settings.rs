//! The settings whose names an application makes up, such as `app.tenant`.
//!
//! PostgreSQL does not list them, and only `RESET ALL` reaches them all, which a COMMIT would pass on to the pool's
//! other clients. So their names are taken from the SQL that reads them.

use std::collections::BTreeSet;

use super::wire::Session;
use crate::db::write::Destination;
use crate::postgres::dialect::POSTGRES;
use crate::{Error, ErrorKind, Result};

const IN_SOURCE: &str = r"(?:current_setting\s*\(\s*'+|\mshow\s+)(\w+(?:\.\w+)+)";
/// A call of `current_setting`, by its two numbers, in a stored expression. To print that would wait for locks.
const IN_TREE: &str = r":funcid (?:2077|3294) [^{]*\{CONST [^}]*:constvalue \d+ \[([-0-9 ]+)\]";
/// A read whose argument is more than a plain name, in a function's source or in a stored expression.
const COMPUTED: &str = r"current_setting\s*\((?!\s*'+[\w.]+'+\s*(?:::\s*\w+\s*)?[,)])|'show\s+[\w.]*(?:'\s*\|\||%)|:funcid (?:2077|3294) [^{]*\{(?!CONST)";
/// Of a stored string.
const HEADER_BYTES: usize = 4;

#[derive(Default)]
pub struct CustomSettings(BTreeSet<String>);

impl CustomSettings {
    /// Those that the database's functions, policies, defaults, checks, triggers and views read.
    pub async fn in_catalog(session: &mut Session) -> Result<Self> {
        let select =
            |(column, catalog)| format!("SELECT {column}::text FROM pg_catalog.pg_{catalog} WHERE oid >= 16384");
        let trees = [
            ("polqual", "policy"),
            ("polwithcheck", "policy"),
            ("adbin", "attrdef"),
            ("conbin", "constraint"),
            ("tgqual", "trigger"),
            ("ev_action", "rewrite"),
        ];
        let trees = trees.into_iter().chain((session.version >= 14).then_some(("prosqlbody", "proc")));
        let trees = trees.map(select).collect::<Vec<_>>().join(" UNION ALL ");
        let mut names = matches(session, &select(("prosrc", "proc")), IN_SOURCE).await?;
        for listed in matches(session, &trees, IN_TREE).await? {
            let bytes = listed.split_whitespace().skip(HEADER_BYTES).filter_map(|byte| byte.parse::<i16>().ok());
            names.extend(String::from_utf8(bytes.map(|byte| byte as u8).collect()));
        }
        Ok(Self(names.into_iter().filter(|name| name.contains('.')).collect()))
    }

    pub async fn in_script(session: &mut Session, script: &str) -> Result<Self> {
        let lower = script.to_lowercase();
        if !lower.contains("current_setting") && !lower.contains("show") {
            return Ok(Self::default());
        }
        let text = format!("SELECT {}::text", POSTGRES.string(script));
        Ok(Self(matches(session, &text, IN_SOURCE).await?.into_iter().collect()))
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Gives them their defaults for one transaction. One that nobody has set must stay unknown.
    pub fn reset(&self) -> Option<String> {
        let names: Vec<_> = self.0.iter().map(|name| format!("({})", POSTGRES.string(name))).collect();
        (!names.is_empty()).then(|| {
            format!(
                "SELECT pg_catalog.set_config(custom, NULL, true) FROM (VALUES {}) AS named (custom) \
                 WHERE pg_catalog.current_setting(custom, true) <> '' \
                 AND pg_catalog.lower(custom) NOT IN (SELECT pg_catalog.lower(name) FROM pg_catalog.pg_settings)",
                names.join(", ")
            )
        })
    }
}

/// Refuses a destination that may run code which computes a setting's name, since no such setting can be set aside.
pub async fn refuse_computed_names(session: &mut Session, destination: &Destination) -> Result<()> {
    // A table's or a function's code leads to whatever it mentions: by name in a source, and by number in a stored tree.
    let trees = [
        ("tgrelid", "concat(tgfoid, ' ', tgqual)", "trigger"),
        ("polrelid", "concat(polqual, polwithcheck)", "policy"),
        ("adrelid", "adbin::text", "attrdef"),
        ("conrelid", "conbin::text", "constraint"),
        ("ev_class", "ev_action::text", "rewrite"),
        ("inhparent", "inhrelid::text", "inherits"),
    ];
    let trees = trees.into_iter().chain((session.version >= 14).then_some(("oid", "prosqlbody::text", "proc")));
    let select = |(owner, body, catalog)| {
        format!(r" UNION ALL SELECT {owner}, {body}, '\D+' FROM pg_catalog.pg_{catalog} WHERE {owner} >= 16384")
    };
    let trees: String = trees.map(select).collect();
    let is_destination = match destination.object_id {
        Some(table) => format!("id = {table}"),
        None => format!("id = {}::regproc", POSTGRES.string(&destination.sql)),
    };
    let sql = format!(
        r"WITH RECURSIVE code (id, body, separator) AS (
            SELECT oid, prosrc, '\W+'::text FROM pg_catalog.pg_proc WHERE oid >= 16384{trees}),
          names (id, name) AS (SELECT oid, lower(proname) FROM pg_catalog.pg_proc
            UNION ALL SELECT oid, lower(relname) FROM pg_catalog.pg_class),
          mentions (id, word) AS (SELECT DISTINCT id, regexp_split_to_table(lower(body), separator) FROM code),
          readers (id, reader) AS (SELECT id, name FROM code JOIN names USING (id) WHERE body ~* {}
            UNION SELECT m.id, r.reader FROM readers r JOIN names n USING (id)
              CROSS JOIN unnest(ARRAY[n.name::text, n.id::text]) AS w (word) JOIN mentions m ON m.word = w.word)
        SELECT reader FROM readers WHERE {is_destination} LIMIT 1",
        POSTGRES.string(COMPUTED)
    );
    let reader = match session.answer(&sql).await {
        // Servers that only speak PostgreSQL's protocol lack these catalogs.
        Err(error) if error.kind == ErrorKind::Other => None,
        answer => answer?.first_column().pop(),
    };
    let Some(reader) = reader else { return Ok(()) };
    Err(Error::new(format!(
        "writing to {} may run code of `{reader}` that computes the name of a setting, and behind a pooler that setting \
         may have another client's value",
        destination.label
    ))
    .help("give each such setting a value in [[connect]], as in ?options=-c%20app.tenant=VALUE, or connect to the server itself"))
}

async fn matches(session: &mut Session, texts: &str, pattern: &str) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT DISTINCT (pg_catalog.regexp_matches(body, {}, 'gi'))[1] FROM ({texts}) AS texts (body)",
        POSTGRES.string(pattern)
    );
    match session.answer(&sql).await {
        // Servers that only speak PostgreSQL's protocol lack these catalogs.
        Err(error) if error.kind == ErrorKind::Other => Ok(Vec::new()),
        answer => Ok(answer?.first_column()),
    }
}
