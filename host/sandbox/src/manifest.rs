//! What a plugin says about itself.

use sangam_sdk::{Capability, Kind};
use serde::Deserialize;
use serde_json::Value;

use crate::wit::exports::sangam::plugin::stage;

#[derive(Deserialize)]
pub struct Manifest {
    pub takes: Vec<Kind>,
    /// `None` if each record leaves as the kind it came.
    pub gives: Option<Kind>,
    /// A JSON Schema.
    pub settings: Value,
    pub needs: Vec<Need>,
}

#[derive(Deserialize)]
pub struct Need {
    pub name: String,
    pub capability: Capability,
}

impl Manifest {
    pub(crate) fn read(described: Value) -> serde_json::Result<Self> {
        let manifest: Self = serde_json::from_value(described)?;
        let settings = serde_json::from_str(manifest.settings.as_str().unwrap_or_default())?;
        Ok(Self { settings, ..manifest })
    }
}

const KINDS: [(Kind, stage::Kind); 4] = [
    (Kind::Page, stage::Kind::Page),
    (Kind::Document, stage::Kind::Document),
    (Kind::Pair, stage::Kind::Pair),
    (Kind::Example, stage::Kind::Example),
];

pub(crate) fn lift(kind: stage::Kind) -> Kind {
    KINDS.iter().find(|(_, wit)| *wit == kind).expect("all are listed").0
}

pub(crate) fn lower(kind: Kind) -> stage::Kind {
    KINDS.iter().find(|(own, _)| *own == kind).expect("all are listed").1
}
