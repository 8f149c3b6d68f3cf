//! What decides a job's result, in words, so that a run that resumes can show what has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};
use sqarrow_formats::text::shorten;

use crate::setting;

/// What is shown before the first character that differs.
const CONTEXT: usize = 30;

/// They are stored, so a name and the notation of its value must never change. An empty value is left out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub fn add(&mut self, name: impl Into<String>, value: impl ToString) {
        self.0.extend(
            Some((setting::stored_key(&name.into()), value.to_string())).filter(|(_, value)| !value.is_empty()),
        );
    }

    pub fn add_flag(&mut self, name: &str, is_set: bool) {
        self.add(name, if is_set { "given" } else { "" });
    }

    pub fn add_json(&mut self, name: &str, value: &impl Serialize) {
        self.add(name, serde_json::to_string(value).ok().filter(|json| json != "null").unwrap_or_default());
    }

    /// A line for each of the first few, or `None` if there are none.
    pub fn changes_since(&self, old: &Self) -> Option<String> {
        const SHOWN: usize = 10;
        let names: BTreeSet<_> =
            self.0.keys().chain(old.0.keys()).filter(|name| self.0.get(*name) != old.0.get(*name)).collect();
        let line = |name: &&String| {
            let (was, is) = (old.0.get(*name), self.0.get(*name));
            let alike =
                was.zip(is).map_or(0, |(was, is)| was.chars().zip(is.chars()).take_while(|(a, b)| a == b).count());
            let skipped = if alike > 2 * CONTEXT { alike - CONTEXT } else { 0 };
            let show = |value: Option<&String>| match value {
                Some(value) => format!(
                    "{}{}",
                    if skipped > 0 { "..." } else { "" },
                    shorten(&value.chars().skip(skipped).collect::<String>())
                ),
                None => "absent".to_owned(),
            };
            format!("\n  {} was {}, and is now {}", setting::label(name), show(was), show(is))
        };
        let more = if names.len() > SHOWN { format!("\n  and {} more", names.len() - SHOWN) } else { String::new() };
        (!names.is_empty()).then(|| names.iter().take(SHOWN).map(line).collect::<String>() + &more)
    }
}

pub fn digest(text: &str) -> String {
    let mut hasher = SipHasher13::new();
    hasher.write(text.as_bytes());
    format!("{:032x}", hasher.finish128().as_u128())
}
