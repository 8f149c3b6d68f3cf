//! How text is sent so that none of a code page's characters is replaced on the way.

use crate::db::decode::{Decoder, ValueResult};
use crate::{Error, Result};

/// The pages that have just the characters of ISO 8859-1, each with its twin in which `€` takes the place of `¤`.
const LATIN_1: [(u32, u32); 10] = [
    (37, 1140),
    (273, 1141),
    (277, 1142),
    (278, 1143),
    (280, 1144),
    (284, 1145),
    (285, 1146),
    (297, 1147),
    (500, 1148),
    (871, 1149),
];
const DEFAULT: u32 = 1047;

pub struct Translation {
    /// The `SITE` commands that ask for it.
    pub settings: Vec<String>,
    pub decoder: Decoder,
}

impl Translation {
    pub fn of(code_page: Option<&str>) -> Result<Self> {
        let name = code_page.unwrap_or("IBM-1047");
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(Error::new("the parameter `codepage` names no code page").help("use one such as IBM-037"));
        }
        let number = name.to_uppercase().strip_prefix("IBM-").and_then(|number| number.parse().ok());
        let single_bytes =
            |page: u32, decoder| Self { settings: vec![format!("SBDATACONN=(IBM-{page:03},ISO8859-1)")], decoder };
        Ok(match LATIN_1.into_iter().find(|&(plain, twin)| number == Some(plain) || number == Some(twin)) {
            Some((plain, twin)) if number == Some(twin) => single_bytes(plain, Decoder::formatted(with_euro)),
            Some((plain, _)) => single_bytes(plain, Decoder::formatted(from_latin_1)),
            None if number == Some(DEFAULT) => single_bytes(DEFAULT, Decoder::formatted(from_latin_1)),
            None => Self {
                settings: vec!["ENCODING=MBCS".to_owned(), format!("MBDATACONN=({name},UTF-8)")],
                decoder: Decoder::text(),
            },
        })
    }
}

fn from_latin_1(record: &[u8], out: &mut Vec<u8>) -> ValueResult<()> {
    decode(record, out, char::from)
}

fn with_euro(record: &[u8], out: &mut Vec<u8>) -> ValueResult<()> {
    decode(record, out, |byte| if char::from(byte) == '¤' { '€' } else { byte.into() })
}

fn decode(record: &[u8], out: &mut Vec<u8>, character: fn(u8) -> char) -> ValueResult<()> {
    match record.is_ascii() {
        true => out.extend_from_slice(record),
        false => out.extend_from_slice(record.iter().copied().map(character).collect::<String>().as_bytes()),
    }
    Ok(())
}
