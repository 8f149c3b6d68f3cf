//! The password from where libpq finds it: `PGPASSWORD`, or the lines `host:port:database:user:password` of `~/.pgpass`.

use std::os::unix::fs::PermissionsExt;
use std::sync::Once;
use std::{env, fs};

use crate::Secret;
use crate::db::Endpoint;
use crate::store::variable;

/// For the endpoint's first host.
pub fn find(endpoint: &Endpoint, user: &str) -> Option<Secret> {
    static SAID: Once = Once::new();
    if let Some(password) = env::var("PGPASSWORD").ok().filter(|password| !password.is_empty()) {
        return Some(Secret::new(password));
    }
    let named = endpoint.password_file.as_ref().map(Into::into).or(variable("PGPASSFILE"));
    let path = named.or(env::home_dir().map(|home| home.join(".pgpass")))?;
    if fs::metadata(&path).ok()?.permissions().mode() & 0o077 != 0 {
        SAID.call_once(|| {
            log::warn!("{} is not used, because others may read it; run chmod 600 on it", path.display())
        });
        return None;
    }
    let (host, port) = endpoint.hosts.first()?;
    // libpq takes the socket in its default directory for `localhost`.
    let host =
        if ["/var/run/postgresql", "/run/postgresql", "/tmp"].contains(&host.as_str()) { "localhost" } else { host };
    let database = if endpoint.database.is_empty() { user } else { &endpoint.database };
    lookup(&String::from_utf8_lossy(&fs::read(&path).ok()?), [host, &port.to_string(), database, user]).map(Secret::new)
}

fn lookup(text: &str, wanted: [&str; 4]) -> Option<String> {
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
    lines.map(fields).find_map(|fields| {
        let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.get(4).filter(|_| matches).cloned()
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            plain => field.push(plain),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_line_that_matches_wins() {
        let text = "# note\r\ndb:5432:other:ann:no\r\n\r\ndb:*:shop:ann:a\\:b\\\\\r\n*:*:*:*:last";
        assert_eq!(super::lookup(text, ["db", "5432", "shop", "ann"]).unwrap(), r"a:b\");
        assert_eq!(super::lookup(text, ["db", "5432", "shop", "bob"]).unwrap(), "last");
    }
}
