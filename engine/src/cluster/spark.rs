//! Running `spark-submit` on the driver in `driver.py`.
//!
//! The driver calls back on a socket in a private directory, hears there what to do, and stops when that closes.

use std::collections::{HashMap, VecDeque};
use std::env;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::json;
use sqarrow_connectors::store::{HadoopConfig, user_name};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::message::VERSION;
use super::worker::WORKER_COMMAND;
use crate::runtime::cpu::Task;
use crate::{Error, Fault, Result, Spark};

const DRIVER: &str = include_str!("driver.py");
const LINES_SHOWN: usize = 12;
const TIME_TO_STOP: Duration = Duration::from_secs(30);
/// For Python, and for the worker's code and threads.
const OVERHEAD_MIB: u64 = 384;
/// No row passes through the JVMs, so their optimising compiler only takes cores from their start.
const QUICK_START: &str = "-XX:TieredStopAtLevel=1";
/// Spark shows its environment, and hands it on.
const PASSWORDS: [&str; 5] =
    ["SQARROW_PASSWORD", "SQARROW_TO_PASSWORD", "SQARROW_META_PASSWORD", "PGPASSWORD", "MYSQL_PWD"];
/// Variables that hold no secret, and that a worker must obey as this process would.
const HANDED_ON: [&str; 9] = [
    "PGSSLMODE",
    "PGREQUIRESSL",
    "PGSSLROOTCERT",
    "PGSSLCERT",
    "PGSSLKEY",
    "AWS_CA_BUNDLE",
    "AWS_SERVER_SIDE_ENCRYPTION",
    "AWS_SSE_KMS_KEY_ID",
    "TNS_ADMIN",
];

pub struct Submission {
    pub spark: Spark,
    pub hadoop: HadoopConfig,
    pub workers: usize,
    pub memory_limit: u64,
    pub file_systems: Vec<String>,
}

/// What the driver says.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum News {
    Started(String),
    /// A worker could not be run, or would not.
    Refused(String),
    Failed(String),
    /// Every task has succeeded.
    Ended(String),
}

impl Submission {
    /// Where to listen for workers: where Spark's driver listens for executors.
    pub fn address(&self) -> Result<(String, u16)> {
        let spark = &self.spark;
        let usual = if spark.is_one_machine() { "127.0.0.1" } else { "0.0.0.0" };
        let host = spark.setting("spark.driver.bindAddress").map(str::to_owned).or(env::var("SPARK_LOCAL_IP").ok());
        let port = spark.setting("spark.sqarrow.port").map_or(Ok(0), str::parse);
        let port = port.map_err(|_| Error::new("spark.sqarrow.port is not a port", "give a number up to 65535"))?;
        Ok((host.unwrap_or(usual.to_owned()), port))
    }

    fn instructions(&self, listening: SocketAddr, key: &str) -> Result<String> {
        let installed = self.spark.worker.as_deref().and_then(|worker| worker.strip_prefix("local:"));
        let shipped = match &self.spark.worker {
            _ if installed.is_some() => None,
            Some(path) => Some(std::fs::canonicalize(path).map_err(|error| {
                Error::new(format!("cannot ship the worker {path}: {error}"), "name a local file in [[spark-worker]]")
            })?),
            None => Some(env::current_exe().map_err(Error::internal)?),
        };
        let environment: HashMap<_, _> =
            HANDED_ON.into_iter().filter_map(|name| Some((name, env::var(name).ok()?))).collect();
        let mut defaults = json!({
            "spark.kerberos.access.hadoopFileSystems": self.file_systems.join(","),
            "spark.executor.defaultJavaOptions": QUICK_START,
        });
        if let Some(queue) = self.hadoop.first(&["mapreduce.job.queuename", "mapred.job.queue.name"]) {
            defaults["spark.yarn.queue"] = json!(queue);
        }
        let instructions = json!({
            "version": VERSION,
            "host": Some(listening.ip()).filter(|ip| ip.is_loopback()),
            "port": listening.port(),
            "key": key,
            "workers": self.workers,
            "worker_mib": (self.memory_limit >> 20) + OVERHEAD_MIB,
            "installed": installed,
            "shipped": shipped.as_deref().map(Path::to_string_lossy),
            "command": WORKER_COMMAND,
            "directory": env::current_dir().ok().filter(|_| self.spark.is_one_machine()).as_deref().map(Path::to_string_lossy),
            "environment": environment,
            "user": user_name(self.hadoop.keytab.as_ref()),
            "file_systems": self.file_systems,
            "defaults": defaults,
        });
        Ok(format!("{instructions}\n"))
    }

    async fn command(&self, directory: &Path) -> Result<Command> {
        let home = env::var_os("SPARK_HOME").filter(|home| !home.is_empty());
        let mut command =
            Command::new(home.map_or("spark-submit".into(), |home| PathBuf::from(home).join("bin/spark-submit")));
        // Of two values for a setting, the later counts.
        command.args(["--conf", "spark.app.name=sqarrow"]);
        command.args(self.spark.master.iter().flat_map(|master| ["--master", master]));
        for (name, value) in &self.spark.settings {
            command.arg("--conf").arg(format!("{name}={value}"));
        }
        command.args(["--deploy-mode", "client", "--conf", "spark.speculation=false"]);
        command.arg(directory.join("driver.py")).arg(directory.join("socket"));
        let mut java_options = OsString::from(format!("{QUICK_START} "));
        java_options.extend(env::var_os("SPARK_SUBMIT_OPTS"));
        command.env("SPARK_SUBMIT_OPTS", java_options);
        for name in PASSWORDS {
            command.env_remove(name);
        }
        // Given the keytab, Spark would copy it to the cluster.
        if let Some(keytab) = &self.hadoop.keytab {
            let cache = format!("FILE:{}", directory.join("tickets").display());
            let mut kinit = Command::new("kinit");
            kinit.args(["-k", "-t", &keytab.path, "--", &keytab.principal]).env("KRB5CCNAME", &cache);
            let no_ticket = |cause: &dyn std::fmt::Display| {
                Error::new(format!("kinit cannot get a ticket for Spark: {cause}"), "install it, and check the keytab")
            };
            let output = kinit.output().await.map_err(|error| no_ticket(&error))?;
            if !output.status.success() {
                return Err(no_ticket(&String::from_utf8_lossy(&output.stderr).trim()));
            }
            command.env("KRB5CCNAME", cache);
        }
        Ok(command)
    }
}

pub struct Driver {
    process: Child,
    /// Dropping it closes the socket.
    talk: Option<Task<()>>,
    complaints: mpsc::Receiver<Error>,
    has_called: watch::Receiver<bool>,
    last_lines: watch::Receiver<VecDeque<String>>,
    _follower: Task<()>,
    _directory: TempDir,
}

impl Driver {
    pub async fn start(submission: &Submission, listening: SocketAddr, key: &str) -> Result<Self> {
        let private = std::fs::Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix("sqarrow-").permissions(private).tempdir();
        let directory = directory.map_err(Error::temporary_file)?;
        std::fs::write(directory.path().join("driver.py"), DRIVER).map_err(Error::temporary_file)?;
        let listener = UnixListener::bind(directory.path().join("socket")).map_err(|error| {
            Error::new(format!("cannot make a socket for Spark's driver: {error}"), "point TMPDIR at a short path")
        })?;
        let instructions = submission.instructions(listening, key)?;

        let mut command = submission.command(directory.path()).await?;
        let (reader, writer) = std::io::pipe().map_err(Error::internal)?;
        command.stdin(Stdio::null()).stdout(writer.try_clone().map_err(Error::internal)?).stderr(writer);
        // In a group of its own, Ctrl-C reaches only this process, which then ends the work in order.
        let process = command.process_group(0).spawn().map_err(|error| {
            let program = command.as_std().get_program().display();
            Error::new(format!("cannot run {program}: {error}"), "set SPARK_HOME, or put spark-submit on PATH")
        })?;
        let output = pipe::Receiver::from_owned_fd(reader.into()).map_err(Error::internal)?;
        let (called, has_called) = watch::channel(false);
        let (complain, complaints) = mpsc::channel(1);
        let talk = async move {
            let (mut socket, _) = listener.accept().await.map_err(Error::internal)?;
            called.send_replace(true);
            let _ = socket.write_all(instructions.as_bytes()).await;
            if let Some(error) = listen(socket).await {
                let _ = complain.send(error).await;
            }
            Ok(())
        };
        let (lines, last_lines) = watch::channel(VecDeque::new());
        let (talk, _follower) = (Some(Task::spawn(talk)), Task::spawn(follow(output, lines)));
        Ok(Self { process, talk, complaints, has_called, last_lines, _follower, _directory: directory })
    }

    /// Waits until the tasks or the driver end, which is a failure while there is work.
    pub async fn end(&mut self) -> Error {
        tokio::select! {
            biased;
            Some(error) = self.complaints.recv() => return error,
            _ = self.process.wait() => {}
        }
        // Its last words may still be in the pipe.
        let _ = timeout(Duration::from_secs(2), async { while self.last_lines.changed().await.is_ok() {} }).await;
        let lines: String = self.last_lines.borrow().iter().map(|line| format!("\n  {line}")).collect();
        Error::new(format!("spark-submit ended before the work was done:{lines}"), SEE_THE_LOG).with_fault(Fault::Other)
    }

    pub async fn stop(mut self) {
        self.talk = None;
        // A driver that has not called yet has no application, and would not hear.
        let mut patience = if *self.has_called.borrow() { TIME_TO_STOP } else { Duration::ZERO };
        for signal in [Signal::TERM, Signal::KILL] {
            if timeout(patience, self.process.wait()).await.is_ok() {
                return;
            }
            let group = self.process.id().and_then(|id| Pid::from_raw(id as i32));
            let _ = group.map(|group| kill_process_group(group, signal));
            patience = TIME_TO_STOP;
        }
    }
}

const SEE_THE_LOG: &str = "check [[spark-master]] and [[spark-conf]]; [[verbose]] shows all of Spark's log";

async fn listen(socket: tokio::net::UnixStream) -> Option<Error> {
    let mut lines = BufReader::new(socket).lines();
    loop {
        match serde_json::from_str(&lines.next_line().await.ok()??).ok()? {
            News::Started(id) => log::info!("Spark has started the application {id}."),
            News::Refused(cause) => {
                let help = "name a binary of this version that runs on the nodes with [[spark-worker]]";
                return Some(Error::new(format!("a worker cannot run: {cause}"), help));
            }
            News::Ended(id) => {
                let cause = format!("the tasks of Spark's application {id} ended before the work was done");
                return Some(Error::new(cause, "check that [[spark-worker]] names sqarrow"));
            }
            News::Failed(cause) => return Some(Error::transient(format!("Spark failed: {cause}"), SEE_THE_LOG)),
        }
    }
}

async fn follow(output: pipe::Receiver, last: watch::Sender<VecDeque<String>>) -> Result<()> {
    let mut lines = BufReader::new(output).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line).into_owned();
        log::debug!("Spark: {line}");
        if !line.trim_start().starts_with("at ") && !line.contains(" INFO ") {
            last.send_modify(|last| {
                last.drain(..last.len().saturating_sub(LINES_SHOWN - 1));
                last.push_back(line);
            });
        }
    }
    Ok(())
}
