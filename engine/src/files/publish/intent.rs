//! Several renames that must all happen, or none.
//!
//! Each goes into or out of the run's staging directory, so renaming that directory stops the run at once. The
//! last is the commit: once it is done the intent is complete, and until then it is undone.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::store::Location;

use crate::{Error, Result};

/// Version 1 moved whole directories, and its staged files had their real names.
const VERSION: u32 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct Intent {
    version: u32,
    pub run: String,
    pub moves: Vec<Move>,
    /// Whether the old files go to the trash once it is complete.
    #[serde(default)]
    pub uses_trash: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    /// From this path in the target to a numbered place in staging.
    Out(String),
    /// From staging to this path in the target.
    In(String),
    /// An empty directory, from a numbered place in staging to this path in the target.
    Directory(String),
}

impl Intent {
    pub fn new(run: &str, moves: Vec<Move>) -> Self {
        Self { version: VERSION, run: run.to_owned(), moves, uses_trash: false }
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        parse(json, VERSION, |intent: &Self| {
            let paths = intent.moves.iter().map(|(Move::Out(path) | Move::In(path) | Move::Directory(path))| path);
            (1..=VERSION).contains(&intent.version) && paths.chain([&intent.run]).all(|path| stays_inside(path))
        })
    }

    fn ends(&self, index: usize, target: &Location, staging: &Location) -> (Location, Location) {
        match &self.moves[index] {
            Move::Out(path) => (target.join(path), staging.join(&old_name(index))),
            Move::In(path) => (super::new_content(staging).join(path), target.join(path)),
            Move::Directory(path) => (staging.join(&format!("directory-{index}")), target.join(path)),
        }
    }

    /// The name in staging of each entry that leaves the target, with its path there.
    pub fn old_entries(&self) -> impl Iterator<Item = (String, &str)> {
        self.moves.iter().enumerate().filter_map(|(index, step)| match step {
            Move::Out(path) => Some((old_name(index), path.as_str())),
            _ => None,
        })
    }

    /// The empty directories that must be in staging before it is written down.
    pub fn new_directories(&self, target: &Location, staging: &Location) -> Vec<Location> {
        let indices = (0..self.moves.len()).filter(|&index| matches!(self.moves[index], Move::Directory(_)));
        indices.map(|index| self.ends(index, target, staging).0).collect()
    }

    pub async fn carry_out(&self, target: &Location, staging: &Location) -> Result<()> {
        for index in 0..self.moves.len() {
            let (from, to) = self.ends(index, target, staging);
            from.rename(&to).await?;
        }
        Ok(())
    }

    /// Undoes what was done, unless all was. Returns whether it was. It may itself be cut short and repeated.
    pub async fn resolve(&self, target: &Location, staging: &Location) -> Result<bool> {
        for index in (0..self.moves.len()).rev() {
            let (from, to) = self.ends(index, target, staging);
            // Names in the target are reused, so only the end in staging tells whether a move was made.
            let was_made = match self.moves[index] {
                Move::Out(_) => to.exists().await?,
                Move::In(_) | Move::Directory(_) => !from.exists().await?,
            };
            if was_made && index + 1 == self.moves.len() {
                return Ok(true);
            }
            if was_made && to.exists().await? {
                to.rename(&from).await?;
            }
        }
        Ok(false)
    }
}

fn old_name(index: usize) -> String {
    format!("old-{index}")
}

pub fn parse<T: DeserializeOwned>(json: &[u8], version: u32, is_sound: impl Fn(&T) -> bool) -> Result<T> {
    let remedy = "upgrade sqarrow if a later version wrote it; otherwise restore the directory from its staging";
    let intent = serde_json::from_slice(json).map_err(|error| Error::data(error.to_string(), remedy))?;
    Some(intent)
        .filter(is_sound)
        .ok_or_else(|| Error::data(format!("it is not an intent of version {version}"), remedy))
}

pub fn stays_inside(path: &str) -> bool {
    path.split('/').all(|name| !["", ".", ".."].contains(&name))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use sqarrow_connectors::store::{HadoopConfig, Stores};

    use super::*;

    #[tokio::test]
    async fn a_publish_cut_short_at_any_rename_leaves_all_the_old_files_or_all_the_new() {
        let (old, new) = (["_SUCCESS", "a", "b"], ["b", "c", "_SUCCESS"]);
        let moves = [old.map(|name| Move::Out(name.into())), new.map(|name| Move::In(name.into()))].concat();
        for done in 0..=moves.len() {
            let directory = tempfile::tempdir().unwrap();
            let root = Stores::new(HadoopConfig::default()).resolve(directory.path().to_str().unwrap()).unwrap();
            let (target, staging) = (root.join("target"), root.join("staging"));
            for (place, names, content) in [(target.clone(), old, "old"), (staging.join("new"), new, "new")] {
                fs::create_dir_all(place.path()).unwrap();
                names.iter().for_each(|name| fs::write(place.join(name).path(), content).unwrap());
            }
            Intent::new("run", moves[..done].to_vec()).carry_out(&target, &staging).await.unwrap();

            let whole = Intent::new("run", moves.clone());
            whole.resolve(&target, &staging).await.unwrap();
            let committed = whole.resolve(&target, &staging).await.unwrap();

            assert_eq!(committed, done == moves.len());
            let (names, content) = if committed { (new, "new") } else { (old, "old") };
            assert_eq!(target.list().await.unwrap().len(), 3);
            assert!(
                names.iter().all(|name| fs::read_to_string(target.join(name).path()).unwrap() == content),
                "{done}"
            );
        }
    }
}
