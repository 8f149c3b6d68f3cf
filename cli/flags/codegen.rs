//! The flags of `codegen`.

use super::{Group, flag, harmless};
use crate::tool::Tool::Codegen;

const AS_IMPORTED: &str = "as the import has it";

pub const CLASS: Group = Group {
    title: "The record class",
    tools: &[Codegen],
    flags: &[
        flag("table", "NAME", "the table or view whose rows it holds"),
        flag("query", "SQL", "or a SELECT").short('e'),
        flag("columns", "A,B", AS_IMPORTED),
        flag("map-column-java", "A=TYPE,..", AS_IMPORTED),
        flag("types", "native|sqoop|hive", AS_IMPORTED),
        flag("class-name", "NAME", "its full name [the table's]"),
        flag("package-name", "NAME", "its package, if it is named after the table"),
        flag("outdir", "DIR", "where the .java and .avsc files go [the working directory]"),
        flag("bindir", "DIR", "where the jar goes, if there is a JDK [the working directory]"),
        harmless("escape-mapping-column-names", "BOOLEAN", "columns are mapped by their names in the database"),
    ],
};

const THE_SAME: &str = "must have the value of its output flag";

pub const INPUT_TEXT: Group = Group {
    title: "Parsing flags given to codegen",
    tools: &[Codegen],
    flags: &[
        flag("input-fields-terminated-by", "CHAR", THE_SAME),
        flag("input-lines-terminated-by", "CHAR", THE_SAME),
        flag("input-enclosed-by", "CHAR", THE_SAME),
        flag("input-optionally-enclosed-by", "CHAR", THE_SAME),
        flag("input-escaped-by", "CHAR", THE_SAME),
        flag("input-null-string", "TEXT", THE_SAME),
        flag("input-null-non-string", "TEXT", THE_SAME),
    ],
};
