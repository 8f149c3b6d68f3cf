//! Making the directories above a target, and taking them away again if the run fails.

use sqarrow_connectors::store::Location;

use crate::Result;

/// Returns those that were missing, outermost first.
pub async fn make_dirs(directory: &Location) -> Result<Vec<Location>> {
    let (mut missing, mut next) = (Vec::new(), Some(directory.clone()));
    while let Some(candidate) = next
        && !candidate.exists().await?
    {
        next = candidate.parent();
        missing.insert(0, candidate);
    }
    for (made, directory) in missing.iter().enumerate() {
        if let Err(error) = directory.make_dir().await {
            remove_if_empty(&missing[..made]).await;
            return Err(error.into());
        }
    }
    Ok(missing)
}

pub async fn remove_if_empty(directories: &[Location]) {
    for directory in directories.iter().rev() {
        // Another run may be using it by now.
        let _ = directory.remove_empty_dir().await;
    }
}
