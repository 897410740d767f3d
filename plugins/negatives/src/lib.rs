//! The `negatives` plugin.

use sangam_sdk::prelude::*;
use sangam_text::fold;

const NEIGHBOURS: &str = "neighbours";

/// Adds an example's `negatives`: the store's sentences that are nearest to its query in meaning, and
/// are neither in its passage nor hold its answer.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Negatives {
    /// The key that holds the query.
    query: String,
    /// The key that holds the right passage.
    passage: String,
    /// The key that holds the answer, if there is one.
    answer: String,
    /// Negatives for each example.
    #[schemars(range(min = 1, max = 50))]
    count: usize,
}

impl Default for Negatives {
    fn default() -> Self {
        Self { query: "query".into(), passage: "passage".into(), answer: "answer".into(), count: 3 }
    }
}

impl Plugin for Negatives {
    type Input = Example;
    type Output = Example;
    const NEEDS: &'static [Need] = &[Need::classifier(NEIGHBOURS)];

    fn process(&self, mut example: Example) -> Result<Outcome<Example>> {
        let text = |key: &String| example.origin.other.get(key).and_then(|own| own.as_str());
        let (Some(query), Some(passage), Some(lang)) =
            (text(&self.query), text(&self.passage), example.origin.lang)
        else {
            return Ok(Outcome::reject(format!(
                "missing_field: it needs `{}`, `{}` and `lang`",
                self.query, self.passage
            )));
        };
        let (passage, answer) =
            (fold(passage), text(&self.answer).map(fold).filter(|own| !own.is_empty()));
        let nearest =
            host::classify(NEIGHBOURS, &[format!("{lang} {query}")], 2 * self.count as u32 + 60)
                .remove(0);
        let is_negative = |text: &String| {
            let text = fold(text);
            !passage.contains(&text) && answer.as_ref().is_none_or(|answer| !text.contains(answer))
        };
        let negatives = Vec::from_iter(
            nearest.into_iter().map(|own| own.name).filter(is_negative).take(self.count),
        );
        if negatives.is_empty() {
            return Ok(Outcome::reject(format!(
                "no_negatives: `sangam mine` has stored no other sentence in {lang}"
            )));
        }
        example.origin.other.insert("negatives".into(), json!(negatives));
        Ok(Outcome::emit(example))
    }
}

export!(Negatives);
