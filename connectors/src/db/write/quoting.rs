//! The quoting of a value within the text of an array or a map, as [`super::Kind::Array`] is sent.

/// Appends `text` in double quotes, with a backslash before each of those and each backslash.
pub fn push_quoted(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        out.extend(matches!(character, '"' | '\\').then_some('\\'));
        out.push(character);
    }
    out.push('"');
}
