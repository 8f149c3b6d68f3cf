//! Having Hive itself run statements, through `hive -f` or `beeline`.

use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Output, Stdio};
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
            Error::new(format!("there is no `{name}` program under [[hive-home]] or HIVE_HOME, or on the PATH"))
        })
    }

    /// Its output goes to standard error. It is killed if the future is dropped.
    pub async fn run(&self, statements: &[String]) -> Result<()> {
        let text: String = statements.iter().map(|statement| format!("{statement};\n")).collect();
        log::debug!("Hive: {text}");
        let script = private_file(&text)?;
        let arguments = [OsStr::new("-f"), script.path().as_os_str()];
        match self.call(&arguments, std::io::stderr().into(), Stdio::inherit()).await?.status {
            status if status.success() => Ok(()),
            status => Err(Error::new(format!("{} failed, with {status}", self.path()?.display()))
                .kind(ErrorKind::Failed)
                .help("its own message is above; [[verbose]] shows the statements")),
        }
    }

    /// The lines of a query's answer, with tabs between their fields. `None` if Hive refuses it.
    pub async fn ask(&self, query: &str) -> Result<Option<String>> {
        let layout = if self.beeline.is_some() { &["--silent=true", "--outputformat=tsv2"][..] } else { &["-S"] };
        let arguments: Vec<_> = layout.iter().copied().chain(["-e", query]).map(OsStr::new).collect();
        let output = self.call(&arguments, Stdio::piped(), Stdio::piped()).await?;
        log::debug!("Hive: {query}\n{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    async fn call(&self, arguments: &[&OsStr], stdout: Stdio, stderr: Stdio) -> Result<Output> {
        let path = self.path()?;
        let mut command = Command::new(&path);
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
        command.args(arguments).stdin(Stdio::null()).stdout(stdout).stderr(stderr).kill_on_drop(true);
        let running = async { command.spawn()?.wait_with_output().await };
        let overdue = |_| {
            Error::new(format!("{} was stopped, since it had run for a day", path.display()))
                .kind(ErrorKind::Failed)
                .help("look for its query in Hive")
        };
        let unusable =
            |error| Error::new(format!("cannot run {}: {error}", path.display())).help("check [[hive-home]]");
        tokio::time::timeout(LIMIT, running).await.map_err(overdue)?.map_err(unusable)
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
    let escape = |c: char| {
        if c.is_ascii_control() || "'\"\\;$`".contains(c) { format!("\\{:03o}", c as u8) } else { c.to_string() }
    };
    format!("'{}'", text.chars().map(escape).collect::<String>().replace("--", "-\\055"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_literal_has_nothing_that_the_shell_acts_on() {
        assert_eq!(super::literal("a'; --${x}\n\\é"), r"'a\047\073 -\055\044{x}\012\134é'");
    }
}
