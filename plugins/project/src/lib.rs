//! The `project` plugin.

use std::ops::Range;

use sangam_sdk::host::Label;
use sangam_sdk::prelude::*;
use sangam_sdk::{Meta, Origin};
use sangam_text::links::Aligned;
use sangam_text::{SYNTHETIC, made};

const TAGGER: &str = "tagger";

/// Tags the named entities of one side of an aligned pair, and carries them over to the other. Gives
/// that side's `tokens` and `ner_tags`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Project {
    /// The language that the tagger reads.
    from: Lang,
    /// The kinds of entity to keep.
    types: Vec<String>,
    /// A sentence is set aside if the tagger is less sure than this of a word in or near an entity.
    #[schemars(range(min = 0, max = 1))]
    min_confidence: f32,
    /// Keep the sentences that have no entity.
    keep_empty: bool,
}

impl Default for Project {
    fn default() -> Self {
        let types = ["PER", "ORG", "LOC"].map(String::from).into();
        Self { from: Lang::ENGLISH, types, min_confidence: 0.8, keep_empty: true }
    }
}

struct Entity<'a> {
    words: Range<usize>,
    kind: &'a str,
}

impl Plugin for Project {
    type Input = Pair;
    type Output = Example;
    const NEEDS: &'static [Need] = &[Need::tagger(TAGGER)];

    fn process(&self, pair: Pair) -> Result<Outcome<Example>> {
        self.process_batch(vec![pair]).remove(0)
    }

    fn process_batch(&self, pairs: Vec<Pair>) -> Vec<Result<Outcome<Example>>> {
        let orient = |mut pair: Pair| {
            let mut aligned = Aligned::read(&pair).ok_or("not_aligned: put `align` before this")?;
            if pair.src_lang != self.from {
                pair.reverse();
                aligned.reverse();
            }
            if pair.src_lang == self.from {
                Ok((pair, aligned))
            } else {
                Err("other_language: no side is in `from`")
            }
        };
        let all = Vec::from_iter(pairs.into_iter().map(orient));
        let sentences = Vec::from_iter(all.iter().flatten().map(|(_, own)| own.words[0].clone()));
        let mut labels =
            if sentences.is_empty() { Vec::new() } else { host::tag(TAGGER, &sentences) }
                .into_iter();
        let model = host::model(TAGGER);
        let mut example = |(pair, aligned): (Pair, Aligned)| {
            let tags = self.tags(&aligned, &labels.next().expect("one each"))?;
            Ok(Outcome::emit(example(pair, aligned, tags, &model)))
        };
        let outcome = |own: Result<_, &str>| own.map_err(String::from).and_then(&mut example);
        all.into_iter().map(outcome).map(|own| Ok(own.unwrap_or_else(Outcome::Reject))).collect()
    }
}

impl Project {
    /// The target's, or why the sentence is doubtful.
    fn tags(&self, aligned: &Aligned, labels: &[Label]) -> Result<Vec<String>, String> {
        let [source, target] = &aligned.words;
        if labels.iter().any(|label| label.name.is_empty()) {
            return Err("too_long: the tagger would not read it to its end".into());
        }
        if let Some(at) = labels.iter().position(|label| label.probability < self.min_confidence) {
            return Err(format!("unsure_tag: {}", source[at]));
        }
        let mut tags = vec!["O".to_owned(); target.len()];
        let mut entities = entities(labels);
        entities
            .retain(|entity| self.types.iter().any(|own| own.eq_ignore_ascii_case(entity.kind)));
        if entities.is_empty() && !self.keep_empty {
            return Err("no_entity".into());
        }
        for Entity { words, kind } in entities {
            let span = project(aligned, &words)
                .filter(|span| tags[span.clone()].iter().all(|tag| tag == "O"));
            let span = span.ok_or_else(|| format!("lost_entity: {}", source[words].join(" ")))?;
            tags[span.clone()].fill(format!("I-{kind}"));
            tags[span.start] = format!("B-{kind}");
        }
        Ok(tags)
    }
}

fn entities(labels: &[Label]) -> Vec<Entity<'_>> {
    let mut entities: Vec<Entity> = Vec::new();
    for (at, label) in labels.iter().enumerate().filter(|(_, label)| label.name != "O") {
        let (place, kind) = label.name.split_once('-').unwrap_or(("I", &label.name));
        match entities.last_mut() {
            Some(last)
                if last.words.end == at
                    && last.kind == kind
                    && !["B", "S", "U"].contains(&place) =>
            {
                last.words.end += 1
            }
            _ => entities.push(Entity { words: at..at + 1, kind }),
        }
    }
    entities
}

/// From the first to the last word that is linked to the entity, if nothing speaks against that.
fn project(aligned: &Aligned, entity: &Range<usize>) -> Option<Range<usize>> {
    let [source, target] = &aligned.words;
    let is_word = |word: &str| word.contains(char::is_alphanumeric);
    let own =
        aligned.links.iter().filter(|[src, tgt]| entity.contains(src) && is_word(&target[*tgt]));
    let mut span =
        own.clone().map(|link| link[1]).min()?..own.clone().map(|link| link[1]).max()? + 1;
    // An article or a preposition that was linked to a name.
    let has_capital = |at: &usize| target[*at].starts_with(char::is_uppercase);
    if entity.len() == 1 && span.clone().any(|at| has_capital(&at)) {
        span = span.clone().find(has_capital)?..span.clone().rfind(has_capital)? + 1;
    }
    // The last stop of "U.S.".
    if source[entity.end - 1] == "."
        && target.get(span.end).is_some_and(|next| next == ".")
        && span.end + 1 < target.len()
    {
        span.end += 1;
    }
    let names =
        Vec::from_iter(entity.clone().filter(|at| source[*at].starts_with(char::is_uppercase)));
    let linked = names.iter().filter(|name| own.clone().any(|link| link[0] == **name)).count();
    // A word in the span that belongs to another name or noun alone.
    let is_foreign = |at: usize| {
        let mut sources = aligned.links.iter().filter(|link| link[1] == at).map(|link| link[0]);
        is_word(&target[at])
            && !sources.clone().any(|src| entity.contains(&src))
            && sources.any(|src| source[src].chars().count() > 3)
    };
    let fits = 3 * linked >= 2 * names.len() && span.len() <= 2 * entity.len() + 2;
    (fits && !span.clone().any(is_foreign)).then_some(span)
}

fn example(mut pair: Pair, aligned: Aligned, tags: Vec<String>, model: &str) -> Example {
    made::credit(&mut pair.models, model);
    let mut other = Meta::from_iter([
        ("tokens".into(), json!(aligned.words[1])),
        ("ner_tags".into(), json!(tags)),
        ("projected_from".into(), json!(pair.src_text)),
    ]);
    other.extend(pair.other.remove_entry(SYNTHETIC));
    let origin = Origin {
        id: pair.id,
        url: pair.tgt_url,
        lang: Some(pair.tgt_lang),
        fetched_at: pair.tgt_fetched_at,
        meta: pair.tgt_meta,
        other,
    };
    Example { messages: Vec::new(), method: "projected".into(), models: pair.models, origin }
}

export!(Project);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_goes_over_whole_or_its_sentence_is_dropped() {
        let label = |word: &String| {
            let name = match word.as_str() {
                "United" => "B-ORG",
                "Nations" => "I-ORG",
                "Peru" | "Maybe" => "B-LOC",
                _ => "O",
            };
            Label { name: name.into(), probability: if word == "Maybe" { 0.5 } else { 1.0 } }
        };
        let harness = Harness::new().tagger(TAGGER, move |words| words.iter().map(label).collect());
        let plugin: Project = harness.start(json!({})).unwrap();
        for (source, target, links, expected) in [
            (
                "United Nations in Peru",
                "Naciones Unidas en el Perú",
                "0-1 1-0 2-2 3-3 3-4",
                "B-ORG I-ORG O O B-LOC",
            ),
            ("United Nations", "Naciones de Unión", "0-2 1-0", "B-ORG I-ORG I-ORG"),
            (
                "United Nations left",
                "Naciones fueron Unidas",
                "0-2 1-0 2-1",
                "lost_entity: United Nations",
            ),
            ("in Peru", "allí", "0-0", "lost_entity: Peru"),
            ("Maybe", "Quizá", "0-0", "unsure_tag: Maybe"),
        ] {
            let mut pair =
                Pair::new((Lang::ENGLISH, source.into()), ("es".parse().unwrap(), target.into()));
            Aligned::unlinked(&pair, true).write(&mut pair);
            pair.other["alignment"] = links.into();
            let found = match plugin.process(pair).unwrap() {
                Outcome::Emit(all) => {
                    Vec::<String>::deserialize(&all[0].origin.other["ner_tags"]).unwrap().join(" ")
                }
                Outcome::Reject(why) => why,
                Outcome::Keep => unreachable!(),
            };
            assert_eq!(found, expected);
        }
    }
}
