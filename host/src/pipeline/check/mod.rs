//! Turns a [`Spec`] into a [`Plan`] that is ready to run, or lists all that is wrong with it.

mod stage;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use sangam_mining::{Direction, Scope};
use sangam_models::Device;
use sangam_sdk::{Kind, Lang, Meta};
use sangam_store::Location;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::config::{self, DEFAULT_STORE, Pipeline};
use super::graph::Graph;
use super::wiring::{self, Gives, Node};
use super::{Resources, Spec, grants, schema};
use crate::endpoint::Endpoint;
use crate::kafka::{self, Topic};
use crate::sink::{CorpusSettings, LineFormat};
use crate::source::{Address, BATCH_BYTES, BitextSettings, Layout, Matrix};

pub struct Plan {
    pub name: String,
    pub store: Location,
    pub workers: usize,
    pub batch_bytes: usize,
    /// Both in the order of their names, as in the graph.
    pub sources: Vec<SourcePlan>,
    pub sinks: Vec<SinkPlan>,
    pub graph: Graph,
}

#[derive(PartialEq)]
pub struct SourcePlan {
    pub name: String,
    /// Empty until the command line fills it.
    pub from: Vec<Address>,
    pub kinds: Vec<Kind>,
    pub bitext: Option<BitextSettings>,
    pub matrix: Option<Matrix>,
    pub layout: Layout,
    pub kafka: kafka::Settings,
}

#[derive(PartialEq)]
pub struct SinkPlan {
    pub name: String,
    pub target: Target,
    pub format: LineFormat,
    pub kafka: kafka::Settings,
}

#[derive(PartialEq)]
pub enum Target {
    Records(Address),
    Corpus(CorpusSettings),
    Mine {
        directions: Vec<Direction>,
        scope: Scope,
        model: String,
        device: Device,
        early_exit: bool,
        feed: Option<Topic>,
    },
}

pub fn check(mut spec: Spec, resources: &Arc<Resources>) -> Result<Plan> {
    if spec.file.is_some() {
        for (keys, message) in
            schema::violations(schemars::schema_for!(Pipeline).as_value(), &spec.value)?
        {
            spec.problem(&keys, message);
        }
    }
    let Ok(settings) = serde_json::from_value::<Pipeline>(spec.value.clone()) else {
        spec.verdict()?;
        anyhow::bail!("`name`, `store` or `workers` has a value of the wrong type");
    };
    let mut checker =
        Checker { spec, resources, nodes: BTreeMap::new(), endpoints: HashMap::new() };

    settings.endpoints.iter().for_each(|(name, endpoint)| checker.endpoint(name, endpoint));
    let sources = checker.each("sources", &settings.sources, Checker::source);
    let mut stages = checker.each("stages", &settings.stages, Checker::stage);
    let sinks = checker.each("sinks", &settings.sinks, Checker::sink);
    let order = wiring::check(&mut checker.spec, &checker.nodes);
    let store =
        settings.store.as_ref().and_then(|store| checker.attempt(&["store"], store.parse()));
    let Checker { mut spec, endpoints, .. } = checker;
    // A worker waits for its one record's answers, and a few spare ones keep the endpoints busy.
    let waiting: usize =
        endpoints.values().map(|own| own.concurrency + own.concurrency.div_ceil(4)).sum();
    if settings.sources.is_empty() {
        spec.problem(&["sources"], "a pipeline needs a source");
    }
    spec.verdict()?;

    let store = match store {
        Some(Location::Folder(dir)) => Location::Folder(spec.resolve(dir)),
        other => other.unwrap_or(Location::Folder(DEFAULT_STORE.into())),
    };
    let file_name = spec
        .file
        .as_ref()
        .and_then(|file| file.file_stem())
        .map(|stem| stem.to_string_lossy().into_owned());
    let (sinks, sink_taps) = sinks.into_iter().unzip();
    stages.sort_by_key(|stage| order.iter().position(|name| *name == stage.name));
    Ok(Plan {
        name: settings.name.or(file_name).unwrap_or_default(),
        store,
        workers: settings
            .workers
            .unwrap_or(waiting.max(std::thread::available_parallelism()?.get())),
        batch_bytes: if endpoints.is_empty() { BATCH_BYTES } else { 1 },
        graph: Graph {
            sources: sources
                .iter()
                .map(|source| {
                    (source.name.clone(), source.kinds.clone(), source.layout.fields.clone())
                })
                .collect(),
            stages,
            sinks: sink_taps,
        },
        sources,
        sinks,
    })
}

struct Checker<'a> {
    spec: Spec,
    resources: &'a Arc<Resources>,
    /// What is known of each node, for `wiring`, even where it has problems.
    nodes: BTreeMap<String, Node>,
    endpoints: HashMap<String, Arc<Endpoint>>,
}

impl Checker<'_> {
    fn each<C: DeserializeOwned, T>(
        &mut self,
        section: &'static str,
        entries: &Meta,
        check: fn(&mut Self, &str, C) -> Option<T>,
    ) -> Vec<T> {
        let mut checked = Vec::new();
        for (name, value) in entries.iter().collect::<BTreeMap<_, _>>() {
            if let Some(other) = self.nodes.get(name) {
                self.spec.problem(
                    &[section, name],
                    format!("`{name}` is also among the {}; rename one", other.section),
                );
                continue;
            }
            let tap = serde_json::from_value(value.clone()).ok();
            self.nodes
                .insert(name.clone(), Node { section, tap, takes: None, gives: Gives::Unknown });
            // The rest of the node is still checked without the keys that are known to be wrong.
            let mut value = value.clone();
            if let Some(keys) = value.as_object_mut() {
                keys.retain(|key, _| {
                    !["when", "unless", "limits", "kinds"].contains(&key.as_str())
                        || !self.spec.has_problem_under(&[section, name, key])
                });
            }
            match serde_json::from_value(value) {
                Ok(config) => checked.extend(check(self, name, config)),
                Err(_) if self.spec.has_problem_under(&[section, name]) => {}
                Err(error) => self.spec.problem(&[section, name], error.to_string()),
            }
        }
        checked
    }

    fn attempt<T>(&mut self, keys: &[&str], outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.spec.problem(keys, format!("{error:#}"))).ok()
    }

    fn node(&mut self, name: &str) -> &mut Node {
        self.nodes.get_mut(name).expect("added by `each`")
    }

    fn address(&mut self, keys: &[&str], text: &str) -> Option<Address> {
        Some(match self.attempt(keys, text.parse())? {
            Address::Path(path) => Address::Path(self.spec.resolve(path)),
            other => other,
        })
    }

    fn kafka(&mut self, section: &str, name: &str, settings: &kafka::Settings) {
        for (key, value) in settings {
            if let Some(refusal) = kafka::refusal(key, value) {
                self.spec.problem(
                    &[section, name, "kafka", key],
                    format!("{refusal}; see librdkafka's CONFIGURATION.md"),
                );
            }
        }
    }

    fn endpoint(&mut self, name: &str, settings: &Value) {
        if !self.spec.has_problem_under(&["endpoints", name]) {
            let endpoint =
                self.attempt(&["endpoints", name], self.resources.endpoint(name, settings));
            self.endpoints.extend(endpoint.map(|endpoint| (name.to_owned(), endpoint)));
        }
    }

    fn source(&mut self, name: &str, source: config::Source) -> Option<SourcePlan> {
        let keys = ["sources", name, "matrix"];
        if source.matrix.is_some()
            && (source.from.is_some() || source.bitext.is_some() || source.kinds.is_some())
        {
            self.spec.problem(
                &keys,
                "a matrix is a source of examples by itself, with no `from`, `kinds` or `bitext`",
            );
        } else if source.matrix.is_none() && source.total.is_some() {
            self.spec.problem(&["sources", name, "total"], "only a `matrix` has a total");
        }
        let matrix = source
            .matrix
            .map(|axes| Matrix::new(axes, source.total, |path| self.spec.resolve(path)));
        let matrix = self.attempt(&keys, matrix.transpose())?;
        let kinds = match (source.kinds, &source.bitext) {
            _ if matrix.is_some() => vec![Kind::Example],
            (None, None) => vec![Kind::Page, Kind::Document],
            (Some(kinds), None) => kinds.as_slice().to_vec(),
            (kinds, Some(_)) => {
                if kinds.is_some_and(|kinds| kinds.as_slice() != [Kind::Pair]) {
                    self.spec.problem(&["sources", name, "kinds"], "bitext holds pairs only");
                }
                vec![Kind::Pair]
            }
        };
        if !self.spec.has_problem_under(&["sources", name, "kinds"]) {
            self.node(name).gives = Gives::Kinds(kinds.clone());
        }
        self.kafka("sources", name, &source.kafka);
        let from = source
            .from
            .iter()
            .flat_map(|from| from.as_slice())
            .filter_map(|text| self.address(&["sources", name, "from"], text));
        Some(SourcePlan {
            name: name.to_owned(),
            from: from.collect(),
            kinds,
            bitext: source.bitext,
            matrix,
            layout: Layout { fields: source.fields, unit: source.text_unit },
            kafka: source.kafka,
        })
    }

    fn sink(
        &mut self,
        name: &str,
        sink: config::Sink,
    ) -> Option<(SinkPlan, (String, config::Tap))> {
        self.kafka("sinks", name, &sink.kafka);
        let target = match (sink.to, sink.corpus, sink.mine) {
            (Some(to), None, None) => Target::Records(self.address(&["sinks", name, "to"], &to)?),
            (None, Some(corpus), None) => {
                self.node(name).takes = Some(vec![Kind::Document]);
                Target::Corpus(CorpusSettings { to: self.spec.resolve(&corpus.to), ..corpus })
            }
            (None, None, Some(mine)) => {
                let documents = (!mine.langs.is_empty()).then_some(Kind::Document);
                self.node(name).takes = Some(documents.into_iter().chain([Kind::Pair]).collect());
                let keys = |key| ["sinks", name, "mine", key];
                let directions =
                    self.attempt(&keys("langs"), directions(&mine.langs, mine.all_pairs));
                let scope = Scope::new(mine.same_site, &mine.site_groups, mine.within_days);
                let scope = self.attempt(&["sinks", name, "mine"], scope);
                let model = grants::encoder_name(&mine.model, &self.spec);
                let model = self.attempt(&keys("model"), model);
                let feed =
                    self.attempt(&keys("feed"), mine.feed.map(|feed| feed.parse()).transpose());
                Target::Mine {
                    directions: directions?,
                    scope: scope?,
                    model: model?,
                    device: mine.device,
                    early_exit: !mine.no_early_exit,
                    feed: feed?,
                }
            }
            _ => {
                return self.attempt(
                    &["sinks", name],
                    Err(anyhow::anyhow!("a sink needs one of `to`, `corpus` and `mine`")),
                );
            }
        };
        if sink.format != LineFormat::Jsonl
            && !matches!(target, Target::Records(Address::Path(_) | Address::Standard))
        {
            self.spec.problem(&["sinks", name, "format"], "only a file or stdout has a format");
        }
        Some((
            SinkPlan { name: name.to_owned(), target, format: sink.format, kafka: sink.kafka },
            (name.to_owned(), sink.tap),
        ))
    }
}

fn directions(langs: &[Lang], all_pairs: bool) -> Result<Vec<Direction>> {
    let mut others =
        langs.iter().copied().filter(|lang| Some(lang) != langs.first()).collect::<Vec<_>>();
    others.sort_unstable();
    others.dedup();
    anyhow::ensure!(
        langs.is_empty() || !others.is_empty(),
        "mining needs two different languages at least, such as en and hi"
    );
    let mut directions: Vec<_> =
        others.iter().map(|&tgt| Direction { src: langs[0], tgt }).collect();
    for (at, &src) in others.iter().enumerate().filter(|_| all_pairs) {
        directions.extend(others[at + 1..].iter().map(|&tgt| Direction { src, tgt }));
    }
    Ok(directions)
}
