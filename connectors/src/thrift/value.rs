//! Thrift's values, with fields known by number. What is read can be written back whole, whichever version sent it.

use std::collections::BTreeMap;

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol, TSetIdentifier,
    TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

const MAX_DEPTH: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Struct),
    List(TType, Vec<Value>),
    Set(TType, Vec<Value>),
    Map(TType, TType, Vec<(Value, Value)>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Struct(Vec<(i16, Value)>);

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl From<Struct> for Value {
    fn from(fields: Struct) -> Self {
        Self::Struct(fields)
    }
}

impl From<&BTreeMap<String, String>> for Value {
    fn from(map: &BTreeMap<String, String>) -> Self {
        Self::Map(
            TType::String,
            TType::String,
            map.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into())).collect(),
        )
    }
}

impl Value {
    pub fn structs(items: impl IntoIterator<Item = Struct>) -> Self {
        Self::List(TType::Struct, items.into_iter().map(Self::Struct).collect())
    }

    pub fn strings(items: &[String]) -> Self {
        Self::List(TType::String, items.iter().map(|item| item.as_str().into()).collect())
    }

    fn text(&self) -> String {
        if let Self::Bytes(bytes) = self { String::from_utf8_lossy(bytes).into_owned() } else { String::new() }
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
            Self::Set(..) => TType::Set,
            Self::Map(..) => TType::Map,
        }
    }

    fn write(&self, out: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => out.write_bool(*value),
            Self::I8(value) => out.write_i8(*value),
            Self::I16(value) => out.write_i16(*value),
            Self::I32(value) => out.write_i32(*value),
            Self::I64(value) => out.write_i64(*value),
            Self::Double(value) => out.write_double(*value),
            Self::Bytes(bytes) => out.write_bytes(bytes),
            Self::Struct(fields) => fields.write(out),
            Self::List(kind, items) => {
                out.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(out)).and_then(|()| out.write_list_end())
            }
            Self::Set(kind, items) => {
                out.write_set_begin(&TSetIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(out)).and_then(|()| out.write_set_end())
            }
            Self::Map(keys, values, pairs) => {
                out.write_map_begin(&TMapIdentifier::new(*keys, *values, pairs.len() as i32))?;
                pairs.iter().flat_map(|(key, value)| [key, value]).try_for_each(|item| item.write(out))?;
                out.write_map_end()
            }
        }
    }

    fn read(input: &mut dyn TInputProtocol, kind: TType, depth: usize) -> thrift::Result<Self> {
        let items = |input: &mut dyn TInputProtocol, kind, count| {
            (0..count).map(|_| Self::read(input, kind, depth + 1)).collect::<thrift::Result<Vec<_>>>()
        };
        Ok(match kind {
            _ if depth > MAX_DEPTH => {
                return Err(new_protocol_error(ProtocolErrorKind::DepthLimit, "a value is nested too deeply"));
            }
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::I8(input.read_i8()?),
            TType::I16 => Self::I16(input.read_i16()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::I64 => Self::I64(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct => Self::Struct(Struct::read(input, depth + 1)?),
            TType::List => {
                let list = input.read_list_begin()?;
                let items = items(input, list.element_type, list.size)?;
                input.read_list_end().map(|()| Self::List(list.element_type, items))?
            }
            TType::Set => {
                let set = input.read_set_begin()?;
                let items = items(input, set.element_type, set.size)?;
                input.read_set_end().map(|()| Self::Set(set.element_type, items))?
            }
            TType::Map => {
                let map = input.read_map_begin()?;
                let (keys, values) = (map.key_type.unwrap_or(TType::String), map.value_type.unwrap_or(TType::String));
                let pair = |_| Ok((Self::read(input, keys, depth + 1)?, Self::read(input, values, depth + 1)?));
                let pairs = (0..map.size).map(pair).collect::<thrift::Result<_>>()?;
                input.read_map_end().map(|()| Self::Map(keys, values, pairs))?
            }
            other => {
                return Err(new_protocol_error(ProtocolErrorKind::InvalidData, format!("a value of type {other}")));
            }
        })
    }
}

/// A field that is absent, or of another type, reads as empty.
impl Struct {
    pub fn with(mut self, id: i16, value: impl Into<Value>) -> Self {
        self.0.retain(|(known, _)| *known != id);
        self.0.push((id, value.into()));
        self
    }

    pub fn get(&self, id: i16) -> Option<&Value> {
        self.0.iter().find(|(known, _)| *known == id).map(|(_, value)| value)
    }

    /// A reply has one field: 0 for a result, and another for each kind of exception.
    pub fn exception(&self) -> Option<(i16, &Self)> {
        self.0.iter().find(|(id, _)| *id != 0).map(|(id, _)| (*id, self.child(*id)))
    }

    pub fn is_true(&self, id: i16) -> bool {
        self.get(id) == Some(&Value::Bool(true))
    }

    pub fn bytes(&self, id: i16) -> &[u8] {
        if let Some(Value::Bytes(bytes)) = self.get(id) { bytes } else { &[] }
    }

    pub fn text(&self, id: i16) -> String {
        self.get(id).map(Value::text).unwrap_or_default()
    }

    pub fn child(&self, id: i16) -> &Self {
        static EMPTY: Struct = Struct(Vec::new());
        if let Some(Value::Struct(child)) = self.get(id) { child } else { &EMPTY }
    }

    fn items(&self, id: i16) -> &[Value] {
        if let Some(Value::List(_, items)) = self.get(id) { items } else { &[] }
    }

    pub fn children(&self, id: i16) -> impl Iterator<Item = &Self> {
        self.items(id).iter().filter_map(|item| if let Value::Struct(child) = item { Some(child) } else { None })
    }

    pub fn texts(&self, id: i16) -> Vec<String> {
        self.items(id).iter().map(Value::text).collect()
    }

    pub fn map(&self, id: i16) -> BTreeMap<String, String> {
        let pairs = if let Some(Value::Map(.., pairs)) = self.get(id) { &pairs[..] } else { &[] };
        pairs.iter().map(|(key, value)| (key.text(), value.text())).collect()
    }

    pub(super) fn write(&self, out: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        out.write_struct_begin(&TStructIdentifier::new(""))?;
        for (id, value) in &self.0 {
            out.write_field_begin(&TFieldIdentifier { name: None, field_type: value.kind(), id: Some(*id) })?;
            value.write(out)?;
            out.write_field_end()?;
        }
        out.write_field_stop()?;
        out.write_struct_end()
    }

    pub(super) fn read(input: &mut dyn TInputProtocol, depth: usize) -> thrift::Result<Self> {
        input.read_struct_begin()?;
        let mut fields = Vec::new();
        loop {
            let field = input.read_field_begin()?;
            if field.field_type == TType::Stop {
                return input.read_struct_end().map(|()| Self(fields));
            }
            fields.push((field.id.unwrap_or(0), Value::read(input, field.field_type, depth)?));
            input.read_field_end()?;
        }
    }
}
