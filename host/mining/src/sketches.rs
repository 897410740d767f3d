//! The early exit. In a sketched direction, neighbours are sought among sketches: cheap, rough
//! vectors. A sentence gets its true vector only when a candidate or an alignment needs it.
//!
//! Lists hold sketches' cosines for good, and a true vector depends on its text alone. So which
//! sentences happen to have one changes the cost, and never a pair.

use anyhow::Result;

use crate::draft::Draft;
use crate::{Batch, Direction, Id, NewPair, Rules, Space, Unit};

/// How far a translation's true cosine may lie above its sketches'.
pub(crate) const HEADROOM: f32 = 0.12;
/// What makes a batch one of loose sentences: so many, and this share of all.
const LEAST_LOOSE: usize = 50;
const LOOSE_SHARE: f32 = 0.9;

/// Stores the true vectors of sentences.
pub type Finish<'a> = &'a dyn Fn(&[(Space, Id, &str)]) -> Result<()>;

impl Batch {
    /// Whether it is mostly of sentences that have no page around them. Pages are aligned, which
    /// takes all their true vectors, so only these gain by sketches.
    pub fn is_loose(&self) -> bool {
        let counts = self.pages.iter().map(|page| (page.is_snippet(), page.sentences().count()));
        let loose: usize =
            counts.clone().map(|(is_loose, count)| usize::from(is_loose) * count).sum();
        let all: usize = counts.map(|(_, count)| count).sum();
        loose >= LEAST_LOOSE && loose as f32 >= LOOSE_SHARE * all as f32
    }

    /// The vectors that it needs from the start.
    pub fn vectors<'a>(&'a self, rules: &Rules) -> Vec<(Space, Id, &'a str)> {
        let mut all = Vec::from_iter(self.bitext.iter().flat_map(NewPair::sentences));
        for page in &self.pages {
            for (space, id, text) in page.sentences() {
                let mut own = rules.directions.iter().filter(|own| own.has(space.lang));
                let is_sketched = own.clone().any(|own| rules.sketched.contains(own));
                all.extend(is_sketched.then_some((space.sketches(), id, text)));
                let waits =
                    is_sketched && page.is_snippet() && own.all(|own| rules.sketched.contains(own));
                all.extend((!waits).then_some((space, id, text)));
            }
        }
        all
    }
}

impl Space {
    pub fn sketches(self) -> Self {
        Self { unit: Unit::Sketch, ..self }
    }
}

impl Draft<'_> {
    pub fn is_sketched(&self, direction: Direction) -> bool {
        self.rules.sketched.contains(&direction)
    }

    /// Has the encoder give `sentences` their true vectors.
    pub fn finish(&mut self, sentences: Vec<(Space, Id)>) -> Result<()> {
        self.nodes.load(sentences.iter().map(|(_, id)| *id))?;
        let text = |&(space, id): &(Space, Id)| (space, id, self.nodes[id].text.as_str());
        (self.finish)(&Vec::from_iter(sentences.iter().map(text)))
    }
}
