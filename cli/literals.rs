//! The small languages of flags' values: sizes, delimiters, Java's string literals and its properties files.

/// `1048576`, `64M`, `1.5GiB`. Units are powers of 1024.
pub fn size(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit = unit.trim().trim_end_matches('b').trim_end_matches('i');
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit)?;
    Some((number.parse::<f64>().ok()? * 1024_f64.powi(power as i32)) as u64).filter(|&bytes| bytes > 0)
}

/// A character, `\t` and its like, `\0` with octal digits, or `\0x` with hexadecimal ones. As in Sqoop, only the
/// first character of anything longer counts.
pub fn delimiter(text: &str) -> Option<char> {
    let code = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
    match text.strip_prefix('\\') {
        None | Some("") => text.chars().next(),
        Some("0") => Some('\0'),
        Some(escape) if let Some(hex) = escape.strip_prefix("0x").or(escape.strip_prefix("0X")) => code(hex, 16),
        Some(escape) if escape.starts_with('0') => code(escape, 8),
        Some(escape) if escape.len() == 1 => simple_escape(escape.chars().next()?),
        Some(_) => None,
    }
}

fn simple_escape(letter: char) -> Option<char> {
    "tnrbf\"'\\".find(letter).and_then(|index| "\t\n\r\x08\x0c\"'\\".chars().nth(index))
}

/// Sqoop pastes NULL's spelling into Java source. An escape that Java does not have, such as `\N`, stays as it is.
pub fn java_string(text: &str) -> String {
    unescape(text, |other| format!("\\{other}"))
}

fn unescape(text: &str, unknown: impl Fn(char) -> String) -> String {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, escape)) = rest.split_once('\\') {
        out.push_str(before);
        let octal = escape
            .bytes()
            .take(if escape < "4" { 3 } else { 2 })
            .take_while(|digit| (b'0'..=b'7').contains(digit))
            .count();
        let code = |digits: Option<&str>, radix| u32::from_str_radix(digits?, radix).ok().and_then(char::from_u32);
        let (meaning, length) = match escape.chars().next() {
            None => ("\\".to_owned(), 0),
            Some('u') if let Some(character) = code(escape.get(1..5), 16) => (character.into(), 5),
            Some(_) if let Some(character) = code(escape.get(..octal), 8) => (character.into(), octal),
            Some(letter) => (simple_escape(letter).map_or_else(|| unknown(letter), String::from), letter.len_utf8()),
        };
        out.push_str(&meaning);
        rest = &escape[length..];
    }
    out + rest
}

/// A `strftime` pattern, from one or from Java's: `dd/MM/yyyy HH:mm:ss.SSS`. It must have a year, a month and a day.
pub fn date_pattern(text: &str) -> Option<String> {
    let mut pattern = String::new();
    for (index, part) in text.split('\'').enumerate() {
        let letters: Vec<_> = part.chars().collect();
        for run in letters.chunk_by(|a, b| a == b) {
            let has_hour = pattern.contains("%H") || pattern.contains("%I");
            let directive = match (run[0], run.len()) {
                _ if text.contains('%') || index % 2 == 1 || !run[0].is_ascii_alphabetic() || run[0] == 'T' => {
                    pattern.extend(run);
                    ""
                }
                ('y' | 'Y' | 'u', 2) => "%y",
                ('y' | 'Y' | 'u', _) => "%Y",
                // People write `mm` for the month too, which it can only be before an hour.
                ('M' | 'm', 1 | 2) if !has_hour || (run[0] == 'M' && !pattern.contains("%m")) => "%m",
                ('M' | 'm', 1 | 2) => "%M",
                ('M' | 'm', 3) => "%b",
                ('M' | 'm', _) => "%B",
                ('d' | 'D', _) => "%d",
                ('H', _) => "%H",
                ('h', _) => {
                    if text.contains('a') {
                        "%I"
                    } else {
                        "%H"
                    }
                }
                ('s', _) => "%S",
                ('S', _) => "%f",
                ('a', _) => "%p",
                ('E', 1..=3) => "%a",
                ('E', _) => "%A",
                ('Z', _) => "%z",
                ('X', _) => "%:z",
                _ => return None,
            };
            pattern += directive;
        }
    }
    let has = |letters: &str| letters.chars().any(|letter| pattern.replace("%-", "%").contains(&format!("%{letter}")));
    (has("FD") || (has("Yy") && has("mbBh") && has("de"))).then_some(pattern)
}

/// `name=value`, `name: value` or `name value`, with `#` and `!` comments and continued lines.
pub fn java_properties(text: &str) -> Vec<(String, String)> {
    let (mut properties, mut entry) = (Vec::new(), String::new());
    for line in text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim_start).chain([""]) {
        if entry.is_empty() && (line.is_empty() || line.starts_with(['#', '!'])) {
            continue;
        }
        entry.push_str(line);
        if (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
            entry.pop();
            continue;
        }
        let (name, rest) = entry.split_at(entry.find(['=', ':', ' ', '\t']).unwrap_or(entry.len()));
        let value = rest.trim_start().strip_prefix(['=', ':']).unwrap_or(rest).trim_start();
        // Space after a password may be part of it.
        let value = if name == "password" { value } else { value.trim_end() };
        properties.push((name.to_owned(), unescape(value, String::from)));
        entry.clear();
    }
    properties
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_any_usual_unit() {
        assert_eq!(["64M", "1.5 GiB", "2kb", "7"].map(size), [64 << 20, 3 << 29, 2048, 7].map(Some));
        assert_eq!(["", "M", "-1", "0", "1X"].map(size), [None; 5]);
    }

    #[test]
    fn delimiters_take_sqoops_escapes() {
        assert_eq!(
            [r"\t", r"\001", r"\0x1e", r"\0174", "~|", r"\", r"\\"].map(delimiter),
            ['\t', '\x01', '\x1e', '|', '~', '\\', '\\'].map(Some)
        );
        assert_eq!([r"\q", "", r"\09", r"\0xd800", r"\tt"].map(delimiter), [None; 5]);
    }

    #[test]
    fn null_spellings_are_java_literals() {
        assert_eq!([r"\\N", r"\N", r"a\tb", r"\u00e9\0", r"\"].map(java_string), [r"\N", r"\N", "a\tb", "é\0", r"\"]);
    }

    #[test]
    fn date_patterns_are_javas_or_strftimes() {
        assert_eq!(date_pattern("dd/MM/yyyy HH:mm:ss.SSS").unwrap(), "%d/%m/%Y %H:%M:%S.%f");
        assert_eq!(date_pattern("m/d/yy h:mm a").unwrap(), "%m/%d/%y %I:%M %p");
        assert_eq!(date_pattern("%d.%m.%Y").unwrap(), "%d.%m.%Y");
        assert_eq!(["HH:mm", "dd/MM/qqqq"].map(date_pattern), [None, None]);
    }

    #[test]
    fn properties_take_each_of_javas_separators() {
        let pairs = java_properties("# note\r\na = 1 \r\nb:x\\:y\\\r\n  z\r\nc 3");
        assert_eq!(pairs, [("a", "1"), ("b", "x:yz"), ("c", "3")].map(|(name, value)| (name.into(), value.into())));
    }
}
