//! As much of Java's serialisation as a sealed key has: objects whose fields are strings, enums and arrays of bytes.

const MAX_DEPTH: usize = 8;

const NULL: u8 = 0x70;
const REFERENCE: u8 = 0x71;
const CLASS: u8 = 0x72;
const OBJECT: u8 = 0x73;
const STRING: u8 = 0x74;
const ARRAY: u8 = 0x75;
const END_OF_ANNOTATIONS: u8 = 0x78;
const ENUM: u8 = 0x7e;
const FIRST_HANDLE: usize = 0x7e_0000;

struct Stream<'a, 'b> {
    input: &'b mut &'a [u8],
    /// For each handle that stands for a class, how many fields its objects have.
    handles: Vec<usize>,
    arrays: Vec<&'a [u8]>,
}

/// Takes one stream from the front of `input`, and returns its arrays in order.
pub fn byte_arrays<'a>(input: &mut &'a [u8]) -> Option<Vec<&'a [u8]>> {
    *input = input.strip_prefix(&[0xac, 0xed, 0, 5])?;
    let mut stream = Stream { input, handles: Vec::new(), arrays: Vec::new() };
    stream.item(MAX_DEPTH).map(|_| stream.arrays)
}

impl Stream<'_, '_> {
    /// Returns the number of fields, if it is a class.
    fn item(&mut self, depth: usize) -> Option<usize> {
        let depth = depth.checked_sub(1)?;
        match *self.input.split_off_first()? {
            NULL => {}
            REFERENCE => return self.handles.get(number(self.input, 4)?.checked_sub(FIRST_HANDLE)?).copied(),
            CLASS => return self.class(depth),
            STRING => {
                counted(self.input, 2)?;
                self.handles.push(0);
            }
            tag @ (OBJECT | ARRAY | ENUM) => {
                let fields = self.item(depth)?;
                self.handles.push(0);
                match tag {
                    ARRAY => self.arrays.push(counted(self.input, 4)?),
                    ENUM => drop(self.item(depth)?),
                    _ => (0..fields).try_for_each(|_| self.item(depth).map(drop))?,
                }
            }
            _ => return None,
        }
        Some(0)
    }

    fn class(&mut self, depth: usize) -> Option<usize> {
        let (_name, _version_and_flags) = (counted(self.input, 2)?, self.input.split_off(..9)?);
        let (handle, fields) = (self.handles.len(), number(self.input, 2)?);
        self.handles.push(0);
        for _ in 0..fields {
            let (_kind, _name, _class) = (self.input.split_off_first()?, counted(self.input, 2)?, self.item(depth)?);
        }
        *self.input = self.input.strip_prefix(&[END_OF_ANNOTATIONS])?;
        let all = fields + self.item(depth)?;
        self.handles[handle] = all;
        Some(all)
    }
}

/// Big-endian, of `width` bytes.
pub fn number(input: &mut &[u8], width: usize) -> Option<usize> {
    Some(input.split_off(..width)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
}

/// Bytes that follow their count.
pub fn counted<'a>(input: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = number(input, width)?;
    input.split_off(..length)
}
