//! Two-dimensional geometry, as it travels between engines: with its SRID, and with x or longitude first.
//!
//! It is written as PostGIS writes it, in extended well-known text or binary. Each server reads its own variant of those,
//! so connectors convert through [`Geometry`].

mod wkb;
mod wkt;

pub use wkb::HAS_SRID;
pub(crate) use wkt::MultiPoints;

/// The names of WKB's types, from 1.
const NAMES: [&str; 7] =
    ["POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"];
const POINT: u32 = 1;
const LINE: u32 = 2;
const MULTI_POINT: u32 = 4;
const COLLECTION: u32 = 7;
/// Collections nest no deeper, which keeps the stack small.
const MAX_DEPTH: usize = 100;

/// The geographic systems that MySQL 8 writes with latitude first. A range also covers numbers that it does not define.
const LATITUDE_FIRST: &str = "3819-3824 3889 3906 4001-4025 4027-4036 4041-4047 4052-4054 4075-4081 4120-4216 4218-4326 \
    4463 4470 4475-4483 4490 4555-4558 4600-4646 4657-4765 4801-4811 4813-4821 4823-4824 4901-5013 5132 5228-5233 5246 \
    5252 5264 5324 5340 5354 5360 5365 5371-5381 5393 5451 5464-5467 5489 5524-5527 5546 5561 5593 5681 5886 6135 6207 \
    6311 6318-6325 6365 6668 6706 6783 6881-6883 6892-6894 6983 6990 7073 7136-7139 7373 7683-7686 7798 7844 7881 7886 \
    8042-8043 8086 8232-8255 8351 8427-8431 8449 8545 8685 8818 8860-8900 8907 8972-9019 9053-9140";

/// The order of the axes in a column whose geographic values may not have longitude first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AxisOrder {
    /// As MySQL 8 writes them.
    LatitudeFirst,
    /// As a server wrote them that may have been MySQL 8, 5.7 or MariaDB.
    Server,
}

impl AxisOrder {
    pub fn name(self) -> &'static str {
        match self {
            Self::LatitudeFirst => "latitude_first",
            Self::Server => "server",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::LatitudeFirst, Self::Server].into_iter().find(|order| order.name() == name)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Geometry {
    pub srid: u32,
    shape: Shape,
}

#[derive(Debug, PartialEq)]
enum Shape {
    Point([f64; 2]),
    /// WKB's type, and the points of a line, the rings of a polygon, or the members of anything else.
    Parts(u32, Vec<Shape>),
}

impl Geometry {
    /// Reads extended well-known text, or extended well-known binary in hex. `None` also if it has Z or M, or an empty
    /// point.
    pub fn parse(text: &[u8]) -> Option<Self> {
        match text.first()? {
            b'0' => wkb::read(&hex::decode(text).ok()?),
            _ => wkt::read(str::from_utf8(text).ok()?),
        }
    }

    /// Reads MySQL's own form: the SRID, then WKB.
    pub fn from_mysql(bytes: &[u8]) -> Option<Self> {
        let (srid, shape) = bytes.split_first_chunk()?;
        Some(Self { srid: u32::from_le_bytes(*srid), ..wkb::read(shape)? })
    }

    /// Appends plain WKB, which has no SRID.
    pub fn write_binary(&self, out: &mut Vec<u8>) {
        wkb::write(&self.shape, out);
    }

    /// Appends WKT, with the SRID in front unless it is zero.
    pub fn write_text(&self, multi_points: MultiPoints, out: &mut Vec<u8>) {
        if self.srid != 0 {
            out.extend_from_slice(format!("SRID={};", self.srid).as_bytes());
        }
        wkt::write(&self.shape, multi_points, out);
    }

    /// Turns MySQL 8's order of the axes into the usual one, or back.
    pub fn swap_geographic_axes(&mut self) {
        static RANGES: std::sync::LazyLock<Vec<(u32, u32)>> = std::sync::LazyLock::new(|| {
            let ends = LATITUDE_FIRST.split_whitespace().map(|range| range.split_once('-').unwrap_or((range, range)));
            ends.filter_map(|(low, high)| low.parse().ok().zip(high.parse().ok())).collect()
        });
        if RANGES.iter().any(|&(low, high)| (low..=high).contains(&self.srid)) {
            self.shape.swap_axes();
        }
    }
}

impl Shape {
    fn kind(&self) -> u32 {
        match self {
            Self::Point(_) => POINT,
            Self::Parts(kind, _) => *kind,
        }
    }

    fn swap_axes(&mut self) {
        match self {
            Self::Point(point) => point.reverse(),
            Self::Parts(_, parts) => parts.iter_mut().for_each(Self::swap_axes),
        }
    }
}

/// The type of the parts of anything but a point or a collection.
fn part_of(kind: u32) -> u32 {
    if kind >= MULTI_POINT { kind - 3 } else { kind - 1 }
}

/// Text that MySQL 8 wrote, with longitude first. `None` if it is no geometry.
pub fn with_longitude_first(text: &str) -> Option<String> {
    let mut geometry = wkt::read(text)?;
    geometry.swap_geographic_axes();
    let mut out = Vec::new();
    geometry.write_text(MultiPoints::Enclosed, &mut out);
    String::from_utf8(out).ok()
}
