//! The distinct values of a column chunk, and the hybrid of runs and packed bits in which pages refer to them.

/// An open-addressing table from values to their positions in order of arrival.
pub struct Dictionary {
    /// A position plus one, or zero for a free slot. At most a quarter are taken.
    slots: Vec<u32>,
    entries: Vec<Entry>,
    /// The same as `slots`, but indexed by a number's distance from `base`. Most columns of numbers that suit a
    /// dictionary lie close together, and this is small enough to stay in the cache.
    near: Vec<u16>,
    base: i64,
    /// The dictionary page's body.
    pub plain: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Entry {
    /// A number, a string of up to seven bytes with its length, or the hash of a longer one.
    key: u64,
    /// Where a longer string starts in `plain`.
    start: u32,
    length: u32,
}

const NEAR: usize = 24 << 10;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

impl Dictionary {
    pub fn new() -> Self {
        Self { slots: vec![0; 256], entries: Vec::new(), near: Vec::new(), base: 0, plain: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn memory(&self) -> usize {
        4 * self.slots.len() + 2 * self.near.len() + size_of::<Entry>() * self.entries.len() + self.plain.len()
    }

    #[inline]
    pub fn number(&mut self, value: i64, width: usize) -> u32 {
        match self.near.get(value.wrapping_sub(self.base) as usize) {
            Some(&known @ 1..) => u32::from(known - 1),
            _ => self.far_number(value, width),
        }
    }

    fn far_number(&mut self, value: i64, width: usize) -> u32 {
        if self.near.is_empty() {
            (self.near, self.base) = (vec![0; NEAR], value.wrapping_sub(NEAR as i64 / 2));
        }
        let bytes = &value.to_le_bytes()[..width];
        let position =
            self.find(value as u64, |_, _| true).unwrap_or_else(|slot| self.add(slot, value as u64, &[], bytes));
        if let Some(slot) = self.near.get_mut(value.wrapping_sub(self.base) as usize) {
            *slot = position as u16 + 1;
        }
        position
    }

    /// It is stored as its last `width` bytes, big-endian.
    #[inline]
    pub fn decimal(&mut self, units: i128, width: usize) -> u32 {
        let (bytes, is_short) = (units.to_be_bytes(), units.unsigned_abs() < 1 << 62);
        let value = &bytes[16 - width..];
        let key = if is_short { (units + (1 << 62)) as u64 } else { hash(&bytes) | 1 << 63 };
        let is_same = |entry: &Entry, plain: &[u8]| is_short || &plain[entry.start as usize..][..width] == value;
        self.find(key, is_same).unwrap_or_else(|slot| self.add(slot, key, &[], value))
    }

    /// The string is the first `length` bytes of `data`. The rest lets a short one be read as one word.
    #[inline]
    pub fn string(&mut self, data: &[u8], length: usize) -> u32 {
        let value = &data[..length];
        let key = match data.first_chunk() {
            _ if length >= 8 => hash(value) | 1 << 63,
            Some(word) => u64::from_le_bytes(*word) & ((1 << (8 * length)) - 1) | (length as u64) << 56,
            None => value.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)) | (length as u64) << 56,
        };
        let is_same = |entry: &Entry, plain: &[u8]| {
            length < 8 || &plain[entry.start as usize..][..entry.length as usize] == value
        };
        self.find(key, is_same).unwrap_or_else(|slot| self.add(slot, key, &(length as u32).to_le_bytes(), value))
    }

    /// The value's position, or else the free slot where it belongs.
    #[inline]
    fn find(&self, key: u64, is_same: impl Fn(&Entry, &[u8]) -> bool) -> Result<u32, usize> {
        let mut slot = (key.wrapping_mul(SPREAD) >> (64 - self.slots.len().trailing_zeros())) as usize;
        loop {
            let position = self.slots[slot].checked_sub(1).ok_or(slot)?;
            let entry = &self.entries[position as usize];
            if entry.key == key && is_same(entry, &self.plain) {
                return Ok(position);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(never)]
    fn add(&mut self, slot: usize, key: u64, prefix: &[u8], value: &[u8]) -> u32 {
        self.plain.extend_from_slice(prefix);
        self.entries.push(Entry { key, start: self.plain.len() as u32, length: value.len() as u32 });
        self.plain.extend_from_slice(value);
        self.slots[slot] = self.entries.len() as u32;
        if 4 * self.entries.len() > self.slots.len() {
            self.slots = vec![0; 4 * self.slots.len()];
            for position in 0..self.entries.len() {
                if let Err(free) = self.find(self.entries[position].key, |_, _| false) {
                    self.slots[free] = position as u32 + 1;
                }
            }
        }
        self.entries.len() as u32 - 1
    }

    pub fn strings(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().map(|entry| &self.plain[entry.start as usize..][..entry.length as usize])
    }

    /// Writes the width of a position in bits, and then the positions.
    pub fn write_positions(&self, positions: &[u32], out: &mut Vec<u8>) {
        const BLOCK: usize = 504;
        let width = (self.len().max(2) - 1).ilog2() as usize + 1;
        out.push(width as u8);
        for block in positions.chunks(BLOCK) {
            if block.iter().all(|&position| position == block[0]) {
                write_varint(block.len() << 1, out);
                out.extend_from_slice(&block[0].to_le_bytes()[..width.div_ceil(8)]);
                continue;
            }
            write_varint(block.len().div_ceil(8) << 1 | 1, out);
            let (groups, rest) = block.as_chunks::<8>();
            let mut last = [0; 8];
            last[..rest.len()].copy_from_slice(rest);
            for group in groups.iter().chain((!rest.is_empty()).then_some(&last)) {
                // A dictionary is given up long before a position needs more than 16 bits.
                let half =
                    |half: &[u32]| half.iter().rev().fold(0_u64, |bits, &position| bits << width | u64::from(position));
                let bits = u128::from(half(&group[..4])) | u128::from(half(&group[4..])) << (4 * width);
                out.extend_from_slice(&bits.to_le_bytes());
                out.truncate(out.len() - 16 + width);
            }
        }
    }
}

/// For at least eight bytes.
#[inline]
fn hash(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, word: &[u8; 8]| (hash ^ u64::from_le_bytes(*word)).wrapping_mul(SPREAD).rotate_left(29);
    bytes.as_chunks().0.iter().chain(bytes.last_chunk()).fold(bytes.len() as u64, mix)
}

pub fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
