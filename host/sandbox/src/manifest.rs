//! What a plugin says about itself.

use sangam_sdk::{Capability, Kind};
use serde_json::Value;

use crate::wit::exports::sangam::plugin::stage;

pub struct Manifest {
    pub takes: Vec<Kind>,
    /// `None` if each record leaves as the kind it came.
    pub gives: Option<Kind>,
    /// A JSON Schema.
    pub settings: Value,
    pub needs: Vec<Need>,
}

pub struct Need {
    pub name: String,
    pub capability: Capability,
}

impl TryFrom<stage::Manifest> for Manifest {
    type Error = serde_json::Error;

    fn try_from(manifest: stage::Manifest) -> Result<Self, Self::Error> {
        let need = |stage::Need { name, capability }| Need {
            name,
            capability: match capability {
                stage::Capability::Classifier => Capability::Classifier,
                stage::Capability::Encoder => Capability::Encoder,
                stage::Capability::Asset => Capability::Asset,
                stage::Capability::Keys => Capability::Keys,
            },
        };
        Ok(Self {
            takes: manifest.takes.into_iter().map(lift).collect(),
            gives: manifest.gives.map(lift),
            settings: serde_json::from_str(&manifest.settings)?,
            needs: manifest.needs.into_iter().map(need).collect(),
        })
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
