//! The HDFS whose servers tests may stop. `tests/servers/faults/FragileCluster.java` is the other end.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use super::webhdfs::mirror;
use crate::support::tripwire::Tripwire;
use crate::support::{Command, Directory, setting, unique_name};

pub const DATA_NODES: usize = 4;

/// A turn with the cluster, and a new directory on it.
pub struct Cluster {
    control: UnixStream,
    home: String,
    name_nodes: Vec<String>,
}

impl Cluster {
    /// Waits for its turn. Commands reach the NameNodes through `wire`.
    pub fn behind(wire: &Tripwire) -> Self {
        let cluster = Self {
            control: UnixStream::connect(setting("TEST_FAULTS_CONTROL")).unwrap(),
            home: format!("/{}", unique_name()),
            name_nodes: setting("TEST_FAULTS_NAME_NODES").split(',').map(|address| wire.before_url(address)).collect(),
        };
        cluster.mend();
        cluster
    }

    pub fn url(&self, name: &str) -> String {
        format!("hdfs://fragile{}/{name}", self.home)
    }

    pub fn reached_by(&self, command: Command) -> Command {
        let [one, other] = &self.name_nodes[..] else { panic!("there should be two NameNodes") };
        command.env("HADOOP_USER_NAME", "tester").generic(&format!(
            "-D dfs.nameservices=fragile -D dfs.ha.namenodes.fragile=nn1,nn2
             -D dfs.namenode.rpc-address.fragile.nn1={one} -D dfs.namenode.rpc-address.fragile.nn2={other}"
        ))
    }

    /// One of those that are still up. Its connections are closed without a word.
    pub fn stop_data_node(&self, index: usize) {
        self.order(&format!("stop-data-node {index}"));
    }

    /// The active NameNode becomes the standby.
    pub fn fail_over(&self) {
        self.order("fail-over");
    }

    /// The active NameNode goes away, and the standby takes its place.
    pub fn stop_name_node(&self) {
        self.order("stop-name-node");
    }

    /// Starts what was stopped, and waits until it serves.
    pub fn mend(&self) {
        self.order("mend");
    }

    /// Mends the cluster, and copies the directory.
    pub fn mirror(&self) -> Directory {
        mirror(&self.order("mend"), &self.home)
    }

    fn order(&self, order: &str) -> String {
        let mut answer = String::new();
        (&self.control).write_all(format!("{order}\n").as_bytes()).unwrap();
        BufReader::new(&self.control).read_line(&mut answer).unwrap();
        answer.trim().strip_prefix("ok ").unwrap_or_else(|| panic!("{order}: {answer}")).to_owned()
    }
}
