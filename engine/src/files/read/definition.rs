//! What manifests and files say of all the rows of a listing.

use arrow::datatypes::{DataType, Field};

use super::{Listing, Opened};
use crate::state::Definition;
use crate::{Result, TextInput};

impl Listing {
    /// What its manifests say. That is nothing if one of its files is not theirs.
    pub fn recorded_definition(&self) -> Definition {
        let mut manifests: Vec<_> =
            self.files.iter().map(|listed| listed.recorded().and(listed.manifest.as_deref())).collect();
        manifests.dedup_by_key(|manifest| manifest.map(std::ptr::from_ref));
        let definitions = manifests.into_iter().map(|manifest| manifest.map(|own| own.definition.clone()));
        let common = definitions.map(Option::unwrap_or_default).reduce(|mut common, other| {
            common.narrow_to(&other);
            common
        });
        common.unwrap_or_default()
    }

    /// The same, or for another program's files, the columns that the schemas of all keep free of NULL.
    pub async fn definition(&self, text: &TextInput) -> Result<Definition> {
        if self.files.iter().any(|listed| listed.manifest.is_some()) {
            return Ok(self.recorded_definition());
        }
        let mut common: Option<Definition> = None;
        for listed in &self.files {
            let Opened::Typed(_, file) = listed.open(Some(text)).await? else { return Ok(Definition::default()) };
            let required =
                file.schema().into_iter().flat_map(|schema| schema.fields()).filter(|field| is_required(field));
            let own =
                Definition { not_null: required.map(|field| field.name().clone()).collect(), ..Definition::default() };
            let common = common.get_or_insert_with(|| own.clone());
            common.narrow_to(&own);
            if common.is_empty() {
                break;
            }
        }
        Ok(common.unwrap_or_default())
    }
}

/// The type `null`, a union and a dictionary can hold NULL whatever their field says.
fn is_required(field: &Field) -> bool {
    use DataType::*;
    let is_plain = matches!(field.data_type(), Boolean | Utf8 | LargeUtf8 | Binary | FixedSizeBinary(_) | List(_));
    !field.is_nullable() && (is_plain || field.data_type().is_primitive())
}
