//! A copy of a directory on either HDFS, through its NameNode's REST interface.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::{Directory, setting};

/// Hidden files are there but empty, and so are hidden directories: a run that died may have left them open.
pub fn mirror(name_node: &str, path: &str) -> Directory {
    let (copy, user) = (Directory::new(), setting("TEST_HDFS_SUPERUSER"));
    let call = |name: &str, op: &str| get(&format!("{name_node}/webhdfs/v1{path}/{name}?user.name={user}&op={op}"));
    let mut pending = vec![String::new()];
    while let Some(directory) = pending.pop() {
        let Some(listing) = call(&directory, "LISTSTATUS") else { continue };
        let listing: Value = serde_json::from_slice(&listing).unwrap();
        for entry in listing["FileStatuses"]["FileStatus"].as_array().unwrap() {
            let suffix = entry["pathSuffix"].as_str().unwrap();
            let name = format!("{directory}{suffix}");
            if suffix.starts_with(['.', '_']) {
                copy.write(&name, "");
            } else if entry["type"] == "DIRECTORY" {
                fs::create_dir(copy.path(&name)).unwrap();
                pending.push(name + "/");
            } else {
                copy.write(&name, call(&name, "OPEN").unwrap());
            }
        }
    }
    copy
}

/// `None` if there is no such path.
fn get(url: &str) -> Option<Vec<u8>> {
    let (server, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let (mut stream, mut reply) = (TcpStream::connect(server).unwrap(), Vec::new());
    stream.write_all(format!("GET /{path} HTTP/1.0\r\nHost: {server}\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_end(&mut reply).unwrap();
    let body = reply.split_off(reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    let head = String::from_utf8(reply).unwrap();
    match head.split(' ').nth(1).unwrap() {
        "200" => Some(body),
        "404" => None,
        "307" => get(head.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap()),
        _ => panic!("{url}: {head}{}", String::from_utf8_lossy(&body)),
    }
}
