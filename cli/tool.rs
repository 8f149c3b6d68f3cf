use sqarrow_engine::{Error, Result, redact};

use crate::args::nearest;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Import,
    ImportAllTables,
    ImportMainframe,
    Export,
    Copy,
    Merge,
    Verify,
    Job,
    Cursor,
    CreateHiveTable,
    Codegen,
    Eval,
    ListTables,
    ListDatabases,
    Inspect,
    Help,
    Version,
}

pub const MOVING_JOBS: &str = "keep a team's jobs in PostgreSQL or MySQL with --meta-connect, and move each of Sqoop's \
                               there: give the output of its `job --show` to `job --import`";

/// Sqoop's other tools, with what to do instead.
pub const REFUSED_TOOLS: [(&str, &str); 1] = [("metastore", MOVING_JOBS)];

impl Tool {
    pub const ALL: [Self; 17] = [
        Self::Import,
        Self::ImportAllTables,
        Self::ImportMainframe,
        Self::Export,
        Self::Copy,
        Self::Merge,
        Self::Verify,
        Self::Job,
        Self::Cursor,
        Self::CreateHiveTable,
        Self::Codegen,
        Self::Eval,
        Self::ListTables,
        Self::ListDatabases,
        Self::Inspect,
        Self::Help,
        Self::Version,
    ];

    /// Its name, what it does, and the class that Sqoop logs it under.
    const fn description(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Import => ("import", "Import a table or a query to files", "tool.ImportTool"),
            Self::ImportAllTables => {
                ("import-all-tables", "Import each table of a database", "tool.ImportAllTablesTool")
            }
            Self::ImportMainframe => {
                ("import-mainframe", "Import a data set of z/OS, over FTP", "tool.MainframeImportTool")
            }
            Self::Export => ("export", "Export files to a table or a procedure", "tool.ExportTool"),
            Self::Copy => ("copy", "Copy a table or files to a table or files", "tool.CopyTool"),
            Self::Merge => ("merge", "Merge two directories into a third, by key", "tool.MergeTool"),
            Self::Verify => ("verify", "Compare the content of a table and a directory", "tool.VerifyTool"),
            Self::Job => ("job", "Save, list, show, run and delete jobs", "tool.JobTool"),
            Self::Cursor => ("cursor", "Show, forget or move the cursors of a target's increments", "tool.CursorTool"),
            Self::CreateHiveTable => {
                ("create-hive-table", "Create a Hive table like a table of the database", "tool.CreateHiveTableTool")
            }
            Self::Codegen => ("codegen", "Write a table's Avro schema and Java record class", "tool.CodeGenTool"),
            Self::Eval => ("eval", "Run a SQL statement and print the result", "tool.EvalSqlTool"),
            Self::ListTables => ("list-tables", "List the tables of a database", "tool.ListTablesTool"),
            Self::ListDatabases => ("list-databases", "List the databases of a server", "tool.ListDatabasesTool"),
            Self::Inspect => ("inspect", "Show the schema, size, manifest and first rows of files", "tool.InspectTool"),
            Self::Help => ("help", "List the tools, or one tool's flags", "tool.HelpTool"),
            Self::Version => ("version", "Print the version", "tool.VersionTool"),
        }
    }

    pub const fn name(self) -> &'static str {
        self.description().0
    }

    pub const fn about(self) -> &'static str {
        self.description().1
    }

    pub const fn log_class(self) -> &'static str {
        self.description().2
    }

    pub fn named(name: &str) -> Result<Self> {
        if let Some(tool) = Self::ALL.into_iter().find(|tool| tool.name() == name) {
            return Ok(tool);
        }
        if let Some((_, instead)) = REFUSED_TOOLS.iter().find(|(refused, _)| *refused == name) {
            return Err(Error::new(format!("sqarrow does not have Sqoop's `{name}` tool"), *instead));
        }
        let help = match nearest(name, Self::ALL.map(Self::name)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "the tool's name goes first; `sqarrow help` lists them".to_owned(),
        };
        Err(Error::new(format!("there is no tool `{}`", redact(name)), help))
    }
}
