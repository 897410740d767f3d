//! The `lid-pair` plugin.

use sangam_language::Identifier;
use sangam_sdk::prelude::*;

/// Rejects a pair with a side that is plainly not in its language. A trusted pair is rejected only
/// if both are, as when its columns are swapped.
#[derive(Deserialize, JsonSchema)]
pub struct LidPair {
    #[serde(skip)]
    identifier: Identifier,
}

impl Plugin for LidPair {
    type Input = Pair;
    type Output = Pair;
    const NEEDS: &'static [Need] = &[sangam_language::NEED];

    fn start(&mut self) -> Result<()> {
        self.identifier = Identifier::new(&[]);
        Ok(())
    }

    fn process(&self, pair: Pair) -> Result<Outcome<Pair>> {
        let sides = [(&pair.src_text, pair.src_lang), (&pair.tgt_text, pair.tgt_lang)];
        let wrong = sides.map(|(text, given)| {
            let found = self.identifier.identify(&[text], Some(given)).0[0]?.lang;
            (found != given).then(|| format!("the {given} side reads as {found}"))
        });
        let wrong: Vec<String> = wrong.into_iter().flatten().collect();
        Ok(match wrong.len() > usize::from(pair.trusted) {
            true => Outcome::reject(format!("wrong_language: {}", wrong.join(", and "))),
            false => Outcome::Keep,
        })
    }
}

export!(LidPair);
