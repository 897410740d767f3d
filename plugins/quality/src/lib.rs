//! The `quality` plugin.

mod fineweb;
mod limits;
mod measures;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use limits::{Limits, Standard};
use sangam_sdk::prelude::*;
use sangam_text::profile::Profile;

/// Made by `sangam train quality`. `README.md` has the command and the credits.
const PROFILES: &str = include_str!("../profiles.jsonl");

/// Sets aside what is not prose: menus, lists, spam, repetition and word salad. A limit that is not
/// set is that of a granted FineWeb-2 config, else the language's own.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Quality {
    #[serde(flatten)]
    limits: Limits,
    /// The same limits, for one language each.
    #[schemars(with = "BTreeMap<String, Limits>")]
    by_lang: BTreeMap<Lang, Limits>,
    #[serde(skip)]
    configs: Vec<(Lang, (String, String))>,
    #[serde(skip)]
    profiles: String,
    /// Worked out when a language first comes.
    #[serde(skip)]
    standards: RefCell<BTreeMap<Option<Lang>, Rc<Standard>>>,
}

impl Plugin for Quality {
    type Input = Document;
    type Output = Document;
    const NEEDS: &'static [Need] = &[Need::asset("fineweb"), Need::asset("profiles")];

    fn start(&mut self) -> Result<()> {
        self.configs = fineweb::list(host::texts("fineweb"))?;
        for (name, text) in host::texts("profiles") {
            ensure!(text.starts_with("{\"lang\":"), "{name} is not from `sangam train quality`");
            self.profiles += &text;
        }
        Ok(())
    }

    fn process(&self, document: Document) -> Result<Outcome<Document>> {
        let lang = document.origin.lang;
        let known = self.standards.borrow().get(&lang).cloned();
        let standard = known.map_or_else(|| self.standard(lang).map(Rc::new), Ok)?;
        self.standards.borrow_mut().insert(lang, standard.clone());
        Ok(measures::judge(&document, &standard).map_or_else(Outcome::Reject, |()| Outcome::Keep))
    }
}

impl Quality {
    fn standard(&self, lang: Option<Lang>) -> Result<Standard> {
        let find = |profiles| lang.map_or(Ok(None), |lang| Profile::find(profiles, lang));
        let mut standard = Standard::new(
            find(&self.profiles).transpose().or_else(|| find(PROFILES).transpose()).transpose()?,
        );
        if let Some((_, (name, yaml))) = self
            .configs
            .iter()
            .find(|(own, _)| lang.is_some_and(|lang| fineweb::serves(*own, lang)))
        {
            fineweb::apply(yaml, &mut standard).with_context(|| name.clone())?;
        }
        standard.adopt(&self.limits);
        lang.and_then(|lang| self.by_lang.get(&lang))
            .into_iter()
            .for_each(|own| standard.adopt(own));
        Ok(standard)
    }
}

export!(Quality);
