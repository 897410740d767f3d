//! A pool in memory with exact search, for tests and for fitting the score. It keeps pairs of any score.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use sangam_sdk::Lang;

use crate::{Direction, Found, Id, Link, NewPage, Page, Pool, Sentence, dot};

#[derive(Default)]
pub struct MemoryPool {
    sentences: HashMap<Id, Sentence>,
    pages: HashMap<Id, Page>,
    links: HashMap<Id, Link>,
    vectors: HashMap<Lang, HashMap<Id, Vec<f32>>>,
    pub pairs: BTreeMap<Id, Found>,
}

impl MemoryPool {
    /// Embeds the sentences of `pages` with `embed`, and mines them as one batch.
    pub fn add(
        &mut self,
        directions: &[Direction],
        pages: Vec<NewPage>,
        embed: impl Fn(&str) -> Vec<f32>,
    ) -> Result<()> {
        for (id, lang, text) in pages.iter().flat_map(NewPage::sentences) {
            self.vectors.entry(lang).or_default().entry(id).or_insert_with(|| embed(text));
        }
        let changes = crate::add(self, directions, 0.0, pages)?;
        self.sentences.extend(changes.sentences);
        self.pages.extend(changes.pages);
        self.links.extend(changes.links);
        self.pairs.extend(changes.pairs.into_iter().map(|found| (found.id, found)));
        for id in changes.withdrawn {
            self.pairs.remove(&id);
        }
        Ok(())
    }
}

fn pick<T: Clone>(known: &HashMap<Id, T>, ids: &[Id]) -> Result<HashMap<Id, T>> {
    Ok(ids.iter().filter_map(|id| Some((*id, known.get(id)?.clone()))).collect())
}

impl Pool for MemoryPool {
    fn sentences(&self, ids: &[Id]) -> Result<HashMap<Id, Sentence>> {
        pick(&self.sentences, ids)
    }

    fn pages(&self, ids: &[Id]) -> Result<HashMap<Id, Page>> {
        pick(&self.pages, ids)
    }

    fn links(&self, ids: &[Id]) -> Result<HashMap<Id, Link>> {
        pick(&self.links, ids)
    }

    fn vectors(&self, lang: Lang, ids: &[Id]) -> Result<HashMap<Id, Vec<f32>>> {
        pick(&self.vectors[&lang], ids)
    }

    fn search(&self, lang: Lang, queries: &[&[f32]], limit: usize) -> Result<Vec<Vec<(Id, f32)>>> {
        let nearest = |query: &&[f32]| {
            let all = self.vectors.get(&lang).into_iter().flatten();
            let mut hits: Vec<_> = all.map(|(id, vector)| (*id, dot(query, vector))).collect();
            hits.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
            hits.truncate(limit);
            hits
        };
        Ok(queries.iter().map(nearest).collect())
    }
}
