//! Well-known binary.

use super::{COLLECTION, Geometry, MAX_DEPTH, MULTI_POINT, POINT, Shape, part_of};

/// PostGIS's mark on a type that an SRID follows.
pub const HAS_SRID: u32 = 0x2000_0000;
const LITTLE_ENDIAN: u8 = 1;

pub fn read(bytes: &[u8]) -> Option<Geometry> {
    let mut input = Input { bytes, is_little_endian: true, srid: 0 };
    let shape = input.shape(0)?;
    input.bytes.is_empty().then_some(Geometry { srid: input.srid, shape })
}

struct Input<'a> {
    bytes: &'a [u8],
    is_little_endian: bool,
    srid: u32,
}

impl Input<'_> {
    /// With the least significant byte first.
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (&(mut taken), rest) = self.bytes.split_first_chunk::<N>()?;
        self.bytes = rest;
        if !self.is_little_endian {
            taken.reverse();
        }
        Some(taken)
    }

    fn shape(&mut self, depth: usize) -> Option<Shape> {
        self.is_little_endian = self.take().filter(|[order]| *order <= LITTLE_ENDIAN)? == [LITTLE_ENDIAN];
        let kind = u32::from_le_bytes(self.take()?);
        if kind & HAS_SRID != 0 {
            self.srid = u32::from_le_bytes(self.take()?);
        }
        let kind = kind & !HAS_SRID;
        if (POINT..=COLLECTION).contains(&kind) && depth < MAX_DEPTH { self.body(kind, depth) } else { None }
    }

    fn body(&mut self, kind: u32, depth: usize) -> Option<Shape> {
        if kind == POINT {
            let point = [self.take()?, self.take()?].map(f64::from_le_bytes);
            return point.iter().all(|number| number.is_finite()).then_some(Shape::Point(point));
        }
        let count = u32::from_le_bytes(self.take()?);
        let part = |_| match kind {
            COLLECTION => self.shape(depth + 1),
            MULTI_POINT.. => self.shape(depth + 1).filter(|member| member.kind() == part_of(kind)),
            _ => self.body(part_of(kind), depth),
        };
        Some(Shape::Parts(kind, (0..count).map(part).collect::<Option<_>>()?))
    }
}

pub fn write(shape: &Shape, out: &mut Vec<u8>) {
    out.push(LITTLE_ENDIAN);
    out.extend_from_slice(&shape.kind().to_le_bytes());
    write_body(shape, out);
}

fn write_body(shape: &Shape, out: &mut Vec<u8>) {
    match shape {
        Shape::Point(point) => out.extend(point.iter().flat_map(|number| number.to_le_bytes())),
        Shape::Parts(kind, parts) => {
            out.extend_from_slice(&(parts.len() as u32).to_le_bytes());
            let write_part = if *kind >= MULTI_POINT { write } else { write_body };
            parts.iter().for_each(|part| write_part(part, out));
        }
    }
}
