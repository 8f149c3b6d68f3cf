//! The one rule by which columns are renamed.

use std::collections::HashSet;

use itertools::Itertools;

/// Sqoop made a Java class for each table, so these got an underscore.
const JAVA_WORDS: &str = "abstract assert boolean break byte case catch char class const continue default do double \
    else enum extends false final finally float for goto if implements import instanceof int interface long native new \
    null package private protected public return short static strictfp super switch synchronized this throw throws \
    transient true try void volatile while PROTOCOL_VERSION";

/// Sqoop's rule: space goes, other symbols become `_`, and `_` goes before a digit, an `_` or a word of Java.
pub fn legal(name: &str) -> String {
    let kept = name.chars().filter(|c| !c.is_whitespace());
    let plain: String = kept.map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let starts_well = plain.starts_with(|c: char| c.is_ascii_alphabetic());
    if starts_well && !is_java_word(&plain) { plain } else { format!("_{plain}") }
}

pub fn is_java_word(name: &str) -> bool {
    JAVA_WORDS.split(' ').any(|word| word == name)
}

/// Changes each name by `rule`, and adds `_2`, `_3` and so on where two then agree under `fold`. A name that the rule
/// leaves alone has the first claim.
pub fn distinct<'a>(
    names: impl Iterator<Item = &'a str>,
    rule: impl Fn(&str) -> String,
    fold: impl Fn(&str) -> String,
) -> Vec<String> {
    let (mut result, unchanged): (Vec<_>, Vec<_>) = names.map(|name| (rule(name), rule(name) == name)).unzip();
    let mut claims: Vec<_> = (0..result.len()).collect();
    claims.sort_by_key(|&index| !unchanged[index]);
    let mut taken = HashSet::new();
    claims.retain(|&index| !taken.insert(fold(&result[index])));
    for index in claims {
        let mut candidates = (2..).map(|number| format!("{}_{number}", result[index]));
        result[index] = candidates.find(|candidate| taken.insert(fold(candidate))).unwrap_or_default();
    }
    result
}

/// The position of `wanted`: written exactly so, or else the only name that differs from it in case alone.
pub(crate) fn position<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    let folded = wanted.to_lowercase();
    let alike = names.clone().positions(|name| name.to_lowercase() == folded);
    names.clone().position(|name| name == wanted).or_else(|| alike.exactly_one().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_names_become_legal_and_distinct() {
        let names = ["a-b", "a_b", "2nd", "größe", "Tag", "tag", "tag_2", "class", "unit cost", ""];
        let expected = ["a_b_2", "a_b", "_2nd", "gr__e", "Tag", "tag_3", "tag_2", "_class", "unitcost", "_"];
        assert_eq!(distinct(names.into_iter(), legal, str::to_lowercase), expected);
    }
}
