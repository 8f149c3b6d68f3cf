//! The text of arrays, ranges and records. What is malformed is read loosely, since the server refuses it anyway.

use std::ops::Range;

/// An element, a bound or a field.
pub struct Part {
    /// `None` for NULL, or for no bound.
    pub text: Option<String>,
    /// Where it stands, with its quotes.
    place: Range<usize>,
}

/// Those of all dimensions, in order.
pub fn elements(array: &str, delimiter: char) -> Vec<Part> {
    // The bounds may come first, as in `[0:1]={1,2}`.
    let start = array.find('{').unwrap_or(array.len());
    let mut parts = split(array, start..array.len(), delimiter, &['{', '}'], true);
    for part in &mut parts {
        part.text.take_if(|_| array[part.place.clone()].eq_ignore_ascii_case("null"));
    }
    parts
}

/// Those of a range, or of each range of a multirange.
pub fn bounds(range: &str) -> Vec<Part> {
    let mut parts = split(range, 0..range.len(), ',', &['{', '}', '[', ']', '(', ')'], true);
    parts.retain(|part| !range[part.place.clone()].eq_ignore_ascii_case("empty"));
    parts
}

pub fn fields(record: &str) -> Vec<Part> {
    let inside = record.find('(').zip(record.rfind(')')).filter(|(open, close)| open < close);
    inside.map_or(Vec::new(), |(open, close)| split(record, open + 1..close, ',', &[], false))
}

/// The same array, with each element for which `replace` has SQL's text in its place.
pub fn replace_elements<E>(
    array: &str,
    mut replace: impl FnMut(&str) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let (mut result, mut copied) = (String::new(), 0);
    for Part { text, place } in elements(array, ',') {
        if let Some(new) = text.as_deref().map_or(Ok(None), &mut replace)? {
            result.push_str(&array[copied..place.start]);
            result.push_str(&new);
            copied = place.end;
        }
    }
    Ok(result + &array[copied..])
}

pub fn quote(element: &str) -> String {
    let mut quoted = String::new();
    crate::db::write::push_quoted(element, &mut quoted);
    quoted
}

/// Outside quotes, `brackets` are passed over, and with `trims` so is the space around a part.
fn split(whole: &str, within: Range<usize>, delimiter: char, brackets: &[char], trims: bool) -> Vec<Part> {
    let (mut parts, mut part) = (Vec::new(), Part { text: None, place: 0..0 });
    let (mut is_quoted, mut space) = (false, String::new());
    let mut characters = whole[within.clone()].char_indices().map(|(at, c)| (within.start + at, c)).peekable();
    while let Some((at, character)) = characters.next() {
        let taken = match character {
            '\\' => characters.next().map(|(_, escaped)| escaped),
            '"' if is_quoted && characters.next_if(|(_, next)| *next == '"').is_some() => Some('"'),
            '"' => {
                is_quoted = !is_quoted;
                None
            }
            _ if is_quoted => Some(character),
            _ if character == delimiter => {
                parts.push(std::mem::replace(&mut part, Part { text: None, place: 0..0 }));
                space.clear();
                continue;
            }
            _ if brackets.contains(&character) => continue,
            _ if trims && character.is_ascii_whitespace() => {
                space.extend(part.text.is_some().then_some(character));
                continue;
            }
            _ => Some(character),
        };
        if part.text.is_none() {
            part.place.start = at;
        }
        part.place.end = characters.peek().map_or(within.end, |(next, _)| *next);
        part.text.get_or_insert_default().extend(space.drain(..).chain(taken));
    }
    parts.push(part);
    parts
}
