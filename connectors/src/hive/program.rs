//! Having Hive itself run statements, through `hive -f` or `beeline`.

use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::store::variable;
use crate::{Error, ErrorKind, Result, Secret};

const LIMIT: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Beeline {
    /// Such as `jdbc:hive2://host:10000/`.
    pub url: Secret,
    pub user: Option<String>,
    pub password: Option<Secret>,
}

impl Beeline {
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: Secret::new(url), user: None, password: None }
    }
}

pub struct Program {
    pub home: Option<PathBuf>,
    pub beeline: Option<Beeline>,
}

impl Program {
    /// It fails if there is none, so that this can be known before rows move.
    pub fn path(&self) -> Result<PathBuf> {
        let name = if self.beeline.is_some() { "beeline" } else { "hive" };
        let in_home = self.home.clone().or(variable("HIVE_HOME")).map(|home| home.join("bin"));
        let search = std::env::var_os("PATH").unwrap_or_default();
        let mut candidates =
            in_home.into_iter().chain(std::env::split_paths(&search)).map(|directory| directory.join(name));
        candidates.find(|path| path.is_file()).ok_or_else(|| {
            Error::new(format!("there is no `{name}` program under --hive-home or HIVE_HOME, or on the PATH"))
        })
    }

    /// Its output goes to standard error. It is killed if the future is dropped.
    pub async fn run(&self, statements: &[String]) -> Result<()> {
        let path = self.path()?;
        let text: String = statements.iter().map(|statement| format!("{statement};\n")).collect();
        log::debug!("Hive: {text}");
        let (script, mut command) = (private_file(&text)?, Command::new(&path));
        let mut password_file = None;
        if let Some(beeline) = &self.beeline {
            let is_password = |part: &&str| part.to_lowercase().starts_with("password=");
            let (secret, plain): (Vec<_>, Vec<_>) = beeline.url.expose().split(';').partition(is_password);
            command.args(["-u", &plain.join(";")]).args(beeline.user.iter().flat_map(|user| ["-n", user]));
            // Other users can see a program's arguments.
            if let Some(password) =
                beeline.password.as_ref().map(Secret::expose).or(secret.first().map(|part| &part["password=".len()..]))
            {
                command.arg("-w").arg(password_file.insert(private_file(password)?).path());
            }
        }
        let running = command
            .arg("-f")
            .arg(script.path())
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .kill_on_drop(true)
            .status();
        let overdue = |_| {
            Error::new(format!("{} was stopped, since it had run for a day", path.display()))
                .kind(ErrorKind::Failed)
                .help("look for its query in Hive")
        };
        match tokio::time::timeout(LIMIT, running).await.map_err(overdue)? {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(Error::new(format!("{} failed, with {status}", path.display()))
                .kind(ErrorKind::Failed)
                .help("its own message is above; --verbose shows the statements")),
            Err(error) => Err(Error::new(format!("cannot run {}: {error}", path.display())).help("check --hive-home")),
        }
    }
}

fn private_file(text: &str) -> Result<NamedTempFile> {
    let written =
        NamedTempFile::with_prefix("sqarrow-hive-").and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
    written.map_err(|error| Error::new(format!("cannot write a temporary file: {error}")).help("check TMPDIR"))
}

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Hive's shell acts on `;`, `--` and `${...}` even within quotes, so those are written in octal too.
pub fn literal(text: &str) -> String {
    let spell = |c: char| {
        if c.is_ascii_control() || "'\"\\;$`".contains(c) { format!("\\{:03o}", c as u8) } else { c.to_string() }
    };
    format!("'{}'", text.chars().map(spell).collect::<String>().replace("--", "-\\055"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_literal_has_nothing_that_the_shell_acts_on() {
        assert_eq!(super::literal("a'; --${x}\n\\é"), r"'a\047\073 -\055\044{x}\012\134é'");
    }
}
