//! How a message names a setting: `[[split-by]]`. A front end shows it as its users write it, such as a flag.

/// Replaces each setting that `message` names by what `spelling` gives for its name, if that is anything.
pub fn spell_settings(message: &str, mut spelling: impl FnMut(&str) -> Option<String>) -> String {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    let mut spell = |part: &str| {
        let (before, name) = part.strip_suffix("]]")?.rsplit_once("[[").filter(|(_, name)| is_name(name))?;
        Some(format!("{before}{}", spelling(name)?))
    };
    message.split_inclusive("]]").map(|part| spell(part).unwrap_or_else(|| part.to_owned())).collect()
}

/// The key under which a manifest or resume notes store what `label` describes. A setting has two dashes there.
pub(crate) fn stored_key(label: &str) -> String {
    label.strip_prefix("[[").map_or(label.to_owned(), |rest| format!("--{}", rest.replacen("]]", "", 1)))
}

/// The label that [`stored_key`] was given.
pub(crate) fn label(stored_key: &str) -> String {
    let Some(key) = stored_key.strip_prefix("--") else { return stored_key.to_owned() };
    let (name, rest) = key.split_at(key.find(' ').unwrap_or(key.len()));
    format!("[[{name}]]{rest}")
}
