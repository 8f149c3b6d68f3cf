//! The processes that an application has started.

use std::fs;

#[derive(Clone, Debug)]
pub struct Process {
    pub id: u32,
    pub parent: u32,
    /// With the id, which may be reused, it names one process for good.
    started: u64,
}

impl Process {
    /// `None` once it has ended, even if nothing has collected its status.
    pub fn find(id: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' '));
        (fields[0] != "Z").then(|| Self {
            id,
            parent: fields[1].parse().unwrap(),
            started: fields[19].parse().unwrap(),
        })
    }

    /// This process and all that descend from it.
    pub fn family(&self) -> Vec<Self> {
        let ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let all = Vec::from_iter(ids.filter_map(Self::find));
        let (mut family, mut next) = (vec![self.clone()], 0);
        while let Some(parent) = family.get(next).map(|process| process.id) {
            family.extend(all.iter().filter(|process| process.parent == parent).cloned());
            next += 1;
        }
        family
    }

    pub fn is_running(&self) -> bool {
        Self::find(self.id).is_some_and(|now| now.started == self.started)
    }

    pub fn arguments(&self) -> String {
        self.read("cmdline")
    }

    pub fn environment(&self) -> String {
        self.read("environ")
    }

    pub fn is_executor(&self) -> bool {
        self.arguments().contains("CoarseGrainedExecutorBackend")
    }

    pub fn is_worker(&self) -> bool {
        let program = fs::read_link(format!("/proc/{}/exe", self.id)).unwrap_or_default();
        program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("sqarrow"))
    }

    pub fn kill(&self) {
        self.signal("KILL");
    }

    pub fn signal(&self, name: &str) {
        if self.is_running() {
            std::process::Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.id)]).output().unwrap();
        }
    }

    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{}/{file}", self.id)).unwrap_or_default()).replace('\0', " ")
    }
}
