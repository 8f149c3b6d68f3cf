//! What a server loses when it stores JSON in a parsed form.

/// Whether an object repeats a key, or a number `is_rounded`. Text that is no JSON is left for the server to refuse.
pub fn is_altered(text: &str, is_rounded: impl Fn(&str) -> bool) -> bool {
    let bytes = text.as_bytes();
    // The keys of the objects that are open, and where each object's keys begin.
    let (mut keys, mut starts) = (Vec::new(), Vec::new());
    let (mut at, mut last_string) = (0, "");
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => {
                while bytes.get(at).is_some_and(|&byte| byte != b'"') {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                at += 1;
                last_string = text.get(start..at).unwrap_or_default();
            }
            b':' => keys.push(match last_string.contains('\\') {
                true => serde_json::from_str::<String>(last_string).unwrap_or_default().into(),
                false => std::borrow::Cow::Borrowed(last_string.trim_matches('"')),
            }),
            b'{' => starts.push(keys.len()),
            b'}' => {
                let first = starts.pop().unwrap_or(0);
                keys[first..].sort_unstable();
                if keys[first..].windows(2).any(|pair| pair[0] == pair[1]) {
                    return true;
                }
                keys.truncate(first);
            }
            b'-' | b'0'..=b'9' => {
                at += bytes[at..].iter().take_while(|byte| b"0123456789.eE+-".contains(byte)).count();
                if is_rounded(&text[start..at]) {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}
