//! Hadoop's client configuration.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{Error, Keytab, Result};

/// Hadoop's own limit on `${...}` within one value. It also ends a loop of includes.
const MAX_DEPTH: usize = 20;

#[derive(Clone, Default)]
pub struct HadoopConfig {
    values: HashMap<String, String>,
    pub keytab: Option<Keytab>,
    directory: Option<PathBuf>,
}

impl HadoopConfig {
    /// Reads the site files in `HADOOP_CONF_DIR`, else under `HADOOP_HOME`, else in `/etc/hadoop/conf`.
    pub fn from_environment() -> Result<Self> {
        let named = variable("HADOOP_CONF_DIR");
        if let Some(missing) = named.as_ref().filter(|directory| !directory.is_dir()) {
            // Going on would put files meant for HDFS on local disk.
            return Err(Error::new(format!("HADOOP_CONF_DIR is {}, which is not a directory", missing.display()))
                .help("correct the variable, or unset it"));
        }
        let in_home =
            variable("HADOOP_HOME").map(|home| home.join("etc/hadoop")).filter(|directory| directory.is_dir());
        let directory = named.or(in_home).unwrap_or_else(|| "/etc/hadoop/conf".into());
        let mut config = Self::default();
        for file in ["core-site.xml", "hdfs-site.xml"].map(|name| directory.join(name)) {
            if file.exists() {
                config.add_file(&file)?;
            }
        }
        Ok(Self { directory: Some(directory), ..config })
    }

    /// Adds the site file of `product`, such as `hive`, below the settings that are there. `home` is where it is installed.
    pub fn with_site(&self, product: &str, home: Option<&Path>) -> Result<Self> {
        let named = variable(&format!("{}_CONF_DIR", product.to_uppercase()));
        let home = home.map(Path::to_owned).or(variable(&format!("{}_HOME", product.to_uppercase())));
        // Oozie leaves it in the working directory.
        let others = [
            home.map(|home| home.join("conf")),
            self.directory.clone(),
            Some(".".into()),
            Some(format!("/etc/{product}/conf").into()),
        ];
        let mut files =
            [named].into_iter().chain(others).flatten().map(|directory| directory.join(format!("{product}-site.xml")));
        let mut config = Self { values: HashMap::new(), ..self.clone() };
        files.find(|file| file.exists()).map_or(Ok(()), |file| config.add_file(&file))?;
        config.values.extend(self.values.clone());
        Ok(config)
    }

    /// A relative path is taken in the directory of the configuration.
    pub(super) fn beside(&self, path: &str) -> PathBuf {
        self.directory.clone().unwrap_or_default().join(path)
    }

    /// The first of these that is set, and is not empty.
    pub fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.get(name).filter(|value| !value.is_empty()))
    }

    pub(crate) fn is_true(&self, names: &[&str]) -> bool {
        self.first(names).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Its properties replace earlier ones.
    pub fn add_file(&mut self, file: &Path) -> Result<()> {
        self.read_file(file, 0)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        let name = match name {
            "fs.default.name" => "fs.defaultFS",
            "dfs.block.size" => "dfs.blocksize",
            current => current,
        };
        self.values.insert(name.to_owned(), value.trim().to_owned());
    }

    fn read_file(&mut self, file: &Path, depth: usize) -> Result<()> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::new(format!("cannot read the Hadoop configuration {}: {cause}", file.display()))
                .help("correct the file, or its path")
        };
        if depth > MAX_DEPTH {
            return Err(unreadable(&"it includes itself"));
        }
        let text = fs::read_to_string(file).map_err(|error| unreadable(&error))?;
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(&text, options).map_err(|error| unreadable(&error))?;
        for node in document.root_element().children() {
            let child = |tag| node.children().find(|child| child.tag_name().name() == tag);
            let field = |tag| child(tag).map(|child| child.text().unwrap_or_default()).or(node.attribute(tag));
            match (node.tag_name().name(), field("name").zip(field("value")), node.attribute("href")) {
                ("property", Some((name, value)), _) => self.set(name.trim(), value),
                ("include", _, Some(href)) => {
                    let included = file.with_file_name("").join(href.trim_start_matches("file://"));
                    if included.exists() || child("fallback").is_none() {
                        self.read_file(&included, depth + 1)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let mut value = self.values.get(name)?.clone();
        for _ in 0..MAX_DEPTH {
            // The innermost reference goes first. One that names nothing stays as it is.
            let Some(end) = value.find('}') else { break };
            let Some(start) = value[..end].rfind("${") else { break };
            let Some(replacement) = self.substitute(&value[start + 2..end]) else { break };
            value.replace_range(start..=end, &replacement);
        }
        Some(value)
    }

    fn substitute(&self, name: &str) -> Option<String> {
        if let Some(reference) = name.strip_prefix("env.") {
            let (name, default) =
                reference.split_once('-').map_or((reference, None), |(name, default)| (name, Some(default)));
            let value = env::var(name.trim_end_matches(':')).ok();
            return value.filter(|value| !value.is_empty() || !name.ends_with(':')).or(default.map(str::to_owned));
        }
        self.values.get(name).cloned().or_else(|| whoami::username().ok().filter(|_| name == "user.name"))
    }

    pub(super) fn expanded(&self) -> HashMap<String, String> {
        self.values.keys().filter_map(|name| Some((name.clone(), self.get(name)?))).collect()
    }

    /// All settings, for a process that has neither this one's files nor its variables.
    pub fn for_another_machine(&self) -> HashMap<String, String> {
        let mut settings = self.expanded();
        let keys =
            [("ACCESS_KEY_ID", "access.key"), ("SECRET_ACCESS_KEY", "secret.key"), ("SESSION_TOKEN", "session.token")];
        let places = [
            ("ENDPOINT_URL_S3", "endpoint"),
            ("ENDPOINT_URL", "endpoint"),
            ("ENDPOINT", "endpoint"),
            ("REGION", "endpoint.region"),
            ("DEFAULT_REGION", "endpoint.region"),
        ];
        let has_keys = self.first(&["fs.s3a.access.key"]).is_some();
        for (name, setting) in keys.into_iter().filter(|_| !has_keys).chain(places) {
            if let Some(value) = env::var(format!("AWS_{name}")).ok().filter(|value| !value.is_empty()) {
                settings.entry(format!("fs.s3a.{setting}")).or_insert(value);
            }
        }
        settings
    }

    pub(super) fn default_fs(&self) -> Option<String> {
        self.get("fs.defaultFS").filter(|value| !value.is_empty())
    }

    pub(super) fn block_size(&self) -> Result<Option<u64>> {
        self.parsed("dfs.blocksize", "a number of bytes, such as 134217728 or 128m", |text| {
            let text = text.to_ascii_lowercase();
            let unit = text.chars().last().and_then(|suffix| "kmgt".find(suffix)).map_or(0, |index| index + 1);
            text[..text.len() - unit.min(1)].parse::<u64>().ok()?.checked_mul(1 << (10 * unit)).filter(|&size| size > 0)
        })
    }

    pub(super) fn replication(&self) -> Result<Option<u32>> {
        self.parsed("dfs.replication", "a whole number", |text| text.parse().ok())
    }

    pub(super) fn umask(&self) -> Result<u32> {
        let parse = |text: &str| u32::from_str_radix(text, 8).ok().or_else(|| symbolic_umask(text));
        Ok(self.parsed("fs.permissions.umask-mode", "a mask such as 022 or u=rwx,g=rx,o=", parse)?.unwrap_or(0o022))
    }

    fn parsed<T>(&self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let invalid = |value| {
            Error::new(format!("the Hadoop setting {name} cannot be {value:?}")).help(format!("use {expected}"))
        };
        self.get(name).map(|value| parse(&value).ok_or_else(|| invalid(value))).transpose()
    }
}

pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The account that an unsecured cluster takes this process for.
pub fn user_name(keytab: Option<&Keytab>) -> String {
    let of_keytab = keytab.and_then(|keytab| keytab.principal.split(['/', '@']).next()).map(str::to_owned);
    let named = env::var("HADOOP_PROXY_USER").ok().or(of_keytab).or(env::var("HADOOP_USER_NAME").ok());
    named.or_else(|| whoami::username().ok()).unwrap_or_default()
}

/// The symbolic form lists what is allowed.
fn symbolic_umask(text: &str) -> Option<u32> {
    let mut allowed = 0;
    for clause in text.split(',') {
        let (classes, rights) = clause.trim().split_once('=')?;
        let rights = rights.chars().map(|right| Some(4 >> "rwx".find(right)?)).sum::<Option<u32>>()?;
        for class in classes.replace('a', "ugo").chars() {
            allowed |= rights << (6 - 3 * "ugo".find(class)?);
        }
    }
    Some(0o777 & !allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_and_references_are_followed() {
        let directory = tempfile::tempdir().unwrap();
        let property = |name, value| format!("<property><name>{name}</name><value>{value}</value></property>");
        let include = r#"<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more.xml"/>"#;
        let site = format!("<configuration>{}{include}</configuration>", property("fs.default.name", "hdfs://${nn}"));
        let more = format!("<configuration>{}</configuration>", property("nn", "${env.SQARROW_UNSET:-a}:1"));
        fs::write(directory.path().join("site.xml"), site).unwrap();
        fs::write(directory.path().join("more.xml"), more).unwrap();
        let mut config = HadoopConfig::default();
        config.add_file(&directory.path().join("site.xml")).unwrap();
        assert_eq!(config.default_fs().as_deref(), Some("hdfs://a:1"));
    }

    #[test]
    fn sizes_and_masks_take_hadoops_spellings() {
        let mut config = HadoopConfig::default();
        config.set("dfs.block.size", "128M");
        config.set("fs.permissions.umask-mode", "u=rwx,g=rx,o=");
        assert_eq!((config.block_size().unwrap(), config.umask().unwrap()), (Some(128 << 20), 0o027));
    }
}
