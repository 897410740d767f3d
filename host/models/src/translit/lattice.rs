//! All the ways to cut two words into pairs of pieces, and their probabilities, for EM.

use foldhash::HashMap;

/// How many letters of each word a step takes. Of the first, one at most; of the second, four.
pub type Steps = &'static [[usize; 2]];

pub struct Lattice {
    steps: Steps,
    ids: HashMap<u128, u32>,
    /// By a pair of pieces' id.
    odds: Vec<f64>,
    counts: Vec<f64>,
    /// What a pair of pieces starts with.
    first_odds: f64,
    /// Of the words in hand. An edge is two nodes and an id, and follows all that lead to it.
    edges: Vec<(usize, usize, u32)>,
    forward: Vec<f64>,
    width: usize,
}

impl Lattice {
    pub fn new(steps: Steps, first_odds: f64) -> Self {
        let (odds, counts, edges, forward) = Default::default();
        Self { steps, ids: HashMap::default(), odds, counts, first_odds, edges, forward, width: 0 }
    }

    /// Takes up two words, and returns their probability.
    pub fn enter(&mut self, [first, second]: [&[char]; 2]) -> f64 {
        self.width = second.len() + 1;
        self.edges.clear();
        self.forward.clear();
        self.forward.resize((first.len() + 1) * self.width, 0.0);
        self.forward[0] = 1.0;
        for from in 0..self.forward.len() {
            let (row, column) = (from / self.width, from % self.width);
            for [down, along] in self.steps {
                let pieces = first.get(row..row + down).zip(second.get(column..column + along));
                let Some((left, right)) = pieces.filter(|_| self.forward[from] > 0.0) else {
                    continue;
                };
                let key = right.iter().fold(0, |key, char| key << 21 | *char as u128) << 21;
                let id = *self
                    .ids
                    .entry(key | left.first().map_or(0, |char| *char as u128))
                    .or_insert_with(|| {
                        self.odds.push(self.first_odds);
                        self.odds.len() as u32 - 1
                    });
                let to = from + down * self.width + along;
                self.forward[to] += self.forward[from] * self.odds[id as usize];
                self.edges.push((from, to, id));
            }
        }
        self.forward[self.forward.len() - 1]
    }

    /// Counts the pieces of the words in hand, `weight` times in all.
    pub fn count(&mut self, weight: f64) {
        let last = self.forward.len() - 1;
        if self.forward[last] > 0.0 {
            self.counts.resize(self.odds.len(), 0.0);
            let mut backward = vec![0.0; last + 1];
            backward[last] = weight / self.forward[last];
            for &(from, to, id) in self.edges.iter().rev() {
                let onward = self.odds[id as usize] * backward[to];
                backward[from] += onward;
                self.counts[id as usize] += self.forward[from] * onward;
            }
        }
    }

    /// Makes the counts so far the probabilities.
    pub fn update(&mut self) {
        self.counts.resize(self.odds.len(), 0.0);
        let total = self.counts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        self.odds = self.counts.drain(..).map(|count| count / total).collect();
        self.first_odds = 0.0;
    }

    /// The places in both words where the likeliest way cuts them, from their starts to their ends.
    pub fn best(&self) -> Option<Vec<[usize; 2]>> {
        let mut best = vec![(0.0, 0); self.forward.len()];
        best[0].0 = 1.0;
        for &(from, to, id) in &self.edges {
            let odds = best[from].0 * self.odds[id as usize];
            if odds > best[to].0 {
                best[to] = (odds, from);
            }
        }
        let nodes =
            std::iter::successors(Some(best.len() - 1), |node| (*node > 0).then(|| best[*node].1));
        let mut cuts = Vec::from_iter(nodes.map(|node| [node / self.width, node % self.width]));
        cuts.reverse();
        (best[best.len() - 1].0 > 0.0).then_some(cuts)
    }
}
