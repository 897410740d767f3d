//! Which records take which way.

use std::collections::BTreeMap;

use sangam_sdk::{Kind, Lang, Record};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::config::{List, Tap};

/// A record matches if it meets every condition. A pair may meet one with either side.
#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Route {
    kind: Option<List<Kind>>,
    lang: Option<List<Lang>>,
    /// For each key of `meta`, a value that it must have, or a list of such.
    #[serde(default)]
    meta: BTreeMap<String, List<Value>>,
}

impl Tap {
    pub fn takes(&self, record: &Record) -> bool {
        self.when.as_ref().is_none_or(|route| route.matches(record))
            && !self.unless.as_ref().is_some_and(|route| route.matches(record))
    }

    /// Whether some record of this kind could pass.
    pub fn may_take(&self, kind: Kind) -> bool {
        let bars_all =
            |route: &Route| route.has(kind) && route.lang.is_none() && route.meta.is_empty();
        self.when.as_ref().is_none_or(|route| route.has(kind))
            && !self.unless.as_ref().is_some_and(bars_all)
    }
}

impl Route {
    fn has(&self, kind: Kind) -> bool {
        self.kind.as_ref().is_none_or(|kinds| kinds.as_slice().contains(&kind))
    }

    fn matches(&self, record: &Record) -> bool {
        let sides = match (record, record.origin()) {
            (Record::Pair(pair), _) => [
                Some((Some(pair.src_lang), &pair.src_meta)),
                Some((Some(pair.tgt_lang), &pair.tgt_meta)),
            ],
            (_, origin) => [origin.map(|origin| (origin.lang, &origin.meta)), None],
        };
        let sides = || sides.iter().flatten();
        self.has(record.kind())
            && self.lang.as_ref().is_none_or(|langs| {
                sides().filter_map(|(lang, _)| *lang).any(|lang| langs.as_slice().contains(&lang))
            })
            && self.meta.iter().all(|(key, values)| {
                sides()
                    .filter_map(|(_, meta)| meta.get(key))
                    .any(|value| values.as_slice().contains(value))
            })
    }
}
