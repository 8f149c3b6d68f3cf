//! Well-known text.

use std::io::Write;

use super::{COLLECTION, Geometry, LINE, MAX_DEPTH, MULTI_POINT, NAMES, POINT, Shape, part_of};

/// How the members of a `MULTIPOINT` are written. Both ways are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MultiPoints {
    /// `MULTIPOINT((1 2),(3 4))`, as the standard and MySQL have it.
    Enclosed,
    /// `MULTIPOINT(1 2,3 4)`, as MariaDB has it.
    Bare,
}

pub fn read(text: &str) -> Option<Geometry> {
    let mut input = Input(text);
    let srid = if input.eat("SRID=") { input.word().parse().ok().filter(|_| input.eat(";"))? } else { 0 };
    let shape = input.shape(0)?;
    input.0.trim().is_empty().then_some(Geometry { srid, shape })
}

struct Input<'a>(&'a str);

impl<'a> Input<'a> {
    fn eat(&mut self, token: &str) -> bool {
        let split = self.0.trim_start().split_at_checked(token.len());
        split.filter(|(head, _)| head.eq_ignore_ascii_case(token)).map(|(_, rest)| self.0 = rest).is_some()
    }

    /// A name or a number.
    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let end = text.find(|c: char| c.is_whitespace() || "(),;".contains(c)).unwrap_or(text.len());
        self.0 = &text[end..];
        &text[..end]
    }

    fn shape(&mut self, depth: usize) -> Option<Shape> {
        let word = self.word();
        let name = if word.eq_ignore_ascii_case("GEOMCOLLECTION") { NAMES[COLLECTION as usize - 1] } else { word };
        let kind = NAMES.iter().position(|known| known.eq_ignore_ascii_case(name))? as u32 + 1;
        if depth < MAX_DEPTH { self.body(kind, depth) } else { None }
    }

    fn body(&mut self, kind: u32, depth: usize) -> Option<Shape> {
        // The second is MySQL 5.7's way.
        if kind != POINT && (self.eat("EMPTY") || self.eat("()")) {
            return Some(Shape::Parts(kind, Vec::new()));
        }
        self.eat("(").then_some(())?;
        if kind == POINT {
            return self.point().filter(|_| self.eat(")"));
        }
        let mut parts = Vec::new();
        loop {
            parts.push(match kind {
                LINE => self.point()?,
                MULTI_POINT if !self.0.trim_start().starts_with('(') => self.point()?,
                COLLECTION => self.shape(depth + 1)?,
                _ => self.body(part_of(kind), depth)?,
            });
            if !self.eat(",") {
                return self.eat(")").then_some(Shape::Parts(kind, parts));
            }
        }
    }

    fn point(&mut self) -> Option<Shape> {
        let mut number = || self.word().parse::<f64>().ok().filter(|number| number.is_finite());
        Some(Shape::Point([number()?, number()?]))
    }
}

pub fn write(shape: &Shape, multi_points: MultiPoints, out: &mut Vec<u8>) {
    out.extend_from_slice(NAMES[shape.kind() as usize - 1].as_bytes());
    if matches!(shape, Shape::Parts(_, parts) if parts.is_empty()) {
        out.push(b' ');
    }
    write_body(shape, multi_points, out);
}

fn write_body(shape: &Shape, multi_points: MultiPoints, out: &mut Vec<u8>) {
    match shape {
        Shape::Parts(_, parts) if parts.is_empty() => return out.extend_from_slice(b"EMPTY"),
        Shape::Point(point) => {
            out.push(b'(');
            write_point(*point, out);
        }
        Shape::Parts(kind, parts) => {
            for (index, part) in parts.iter().enumerate() {
                out.push(if index == 0 { b'(' } else { b',' });
                match (*kind, part) {
                    (COLLECTION, _) => write(part, multi_points, out),
                    (_, Shape::Point(point)) if *kind == LINE || multi_points == MultiPoints::Bare => {
                        write_point(*point, out)
                    }
                    _ => write_body(part, multi_points, out),
                }
            }
        }
    }
    out.push(b')');
}

fn write_point([x, y]: [f64; 2], out: &mut Vec<u8>) {
    write_number(x, out);
    out.push(b' ');
    write_number(y, out);
}

/// The shortest digits that read back as it, with an exponent where MySQL uses one.
fn write_number(number: f64, out: &mut Vec<u8>) {
    let is_plain =
        number == 0.0 || (1e-15..1e15).contains(&number.abs()) || (number.abs() > 1.0 && number.fract() != 0.0);
    drop(if is_plain { write!(out, "{number}") } else { write!(out, "{number:e}") });
}
