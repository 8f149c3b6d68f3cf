//! Telling whether two URIs, which may be written differently, name one place.

use std::net::ToSocketAddrs;

use super::HadoopConfig;
use super::stores::split_uri;

/// A path, and every name that its file system is known by.
pub struct Address {
    names: Vec<String>,
    pub path: String,
}

impl Address {
    /// `root` is a scheme and an authority.
    pub fn of(root: &str, path: &str, config: &HadoopConfig) -> Self {
        let (scheme, authority) = root.split_once("://").unwrap_or((root, ""));
        let names = match scheme {
            "s3" | "s3a" | "s3n" => vec![format!("s3://{authority}")],
            "hdfs" => name_nodes(authority, config),
            "viewfs" if let Some(mounted) = mounted(authority, path, config) => return mounted,
            _ => vec![root.to_owned()],
        };
        Self { names, path: path.to_owned() }
    }

    pub fn is_on_same_file_system(&self, other: &Self) -> bool {
        self.names.iter().any(|name| other.names.contains(name))
    }
}

/// A name service's NameNodes, or the one that is named, each by its name and by its IP addresses.
fn name_nodes(authority: &str, config: &HadoopConfig) -> Vec<String> {
    let ids = config.get(&format!("dfs.ha.namenodes.{authority}")).unwrap_or_default();
    let suffixes = ids.split(',').map(|id| format!("{authority}.{}", id.trim())).chain([authority.to_owned()]);
    let mut hosts: Vec<_> =
        suffixes.filter_map(|suffix| config.get(&format!("dfs.namenode.rpc-address.{suffix}"))).collect();
    if hosts.is_empty() {
        hosts.push(if authority.contains(':') { authority.to_owned() } else { format!("{authority}:8020") });
    }
    let numeric: Vec<_> =
        hosts.iter().flat_map(|host| host.to_socket_addrs().into_iter().flatten()).map(|at| at.to_string()).collect();
    hosts.into_iter().chain(numeric).map(|host| format!("hdfs://{}", host.to_lowercase())).collect()
}

/// Where a ViewFS mount table sends a path.
fn mounted(table: &str, path: &str, config: &HadoopConfig) -> Option<Address> {
    let prefix = format!("fs.viewfs.mounttable.{}", if table.is_empty() { "default" } else { table });
    let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]).rev();
    let (link, rest) = ends
        .find_map(|end| Some((config.get(&format!("{prefix}.link.{}", &path[..end]))?, &path[end..])))
        .or_else(|| Some((config.get(&format!("{prefix}.linkFallback"))?, path)))?;
    let (scheme, authority, base) = split_uri(&link).filter(|(scheme, ..)| scheme != "viewfs")?;
    Some(Address::of(&format!("{scheme}://{authority}"), &format!("{}{rest}", base.trim_end_matches('/')), config))
}
