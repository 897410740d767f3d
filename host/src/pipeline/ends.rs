//! Opens a plan's store, sources and sinks.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{Result, bail, ensure};
use sangam_models::encoder::Task;
use sangam_store::{Job, Location, Store};

use super::check::{SinkPlan, SourcePlan, Target};
use super::{Ledger, Options, Plan, Resources};
use crate::kafka::{Topic, TopicSource, TopicWriter};
use crate::report::Report;
use crate::sink::{
    CorpusSettings, CorpusSink, FileSink, MineSink, NoSink, Sink, StdoutSink, TopicFeed, TopicSink,
};
use crate::source::{Address, Bitext, Files, Matrix, Source};

pub struct Ends {
    pub sources: Vec<(String, Box<dyn Source>)>,
    pub sinks: Vec<(String, Box<dyn Sink>)>,
    pub ledger: Option<Arc<Ledger>>,
    /// It runs until it is stopped.
    pub endless: bool,
    /// What went to stdout is gone, so such a pipeline reads its files anew each time.
    pub resumes: bool,
}

/// What a source reads, checked but not yet opened.
enum Input<'a> {
    Files(Files),
    Bitext(Bitext),
    Matrix(Matrix),
    Topic(&'a Topic),
}

impl Ends {
    pub fn open(
        plan: &Plan,
        resources: &Resources,
        options: &Options,
        report: &Arc<Report>,
    ) -> Result<Self> {
        let inputs =
            if options.retry.is_some() { Vec::new() } else { inputs(plan, &options.inputs)? };
        let has_topic = inputs.iter().any(|(_, input)| matches!(input, Input::Topic(_)));
        let outputs: Vec<&PathBuf> = plan
            .sinks
            .iter()
            .filter_map(|sink| match &sink.target {
                Target::Records(Address::Path(path))
                | Target::Corpus(CorpusSettings { to: path, .. }) => Some(path),
                _ => None,
            })
            .collect();
        for output in &outputs {
            let is_read = inputs.iter().any(|(_, input)| input.has(output));
            ensure!(!is_read, "{} is both an input and an output", output.display());
        }
        // Whoever deleted all of a pipeline's output wants it made again. With a topic, that is
        // more likely the rotation of a log.
        let lacks_output = outputs.len() == plan.sinks.len()
            && !has_topic
            && options.retry.is_none()
            && outputs.iter().all(|path| {
                !path.exists() || path.read_dir().is_ok_and(|mut all| all.next().is_none())
            });

        let (sinks, ledger) = thread::scope(|scope| {
            // The encoder takes longest, so it loads meanwhile. `open_sink` meets any error again.
            for sink in &plan.sinks {
                if let (Target::Mine { model, device, .. }, false) = (&sink.target, options.dry_run)
                {
                    scope.spawn(|| resources.encoder(model, Task::Embed, *device));
                }
            }
            let ledger = (!options.storeless && !options.dry_run)
                .then(|| {
                    open_ledger(
                        plan,
                        resources,
                        options.from_start,
                        if lacks_output { &outputs } else { &[] },
                    )
                })
                .transpose()?;
            let afresh = ledger.as_ref().is_some_and(|ledger| ledger.is_afresh);
            let sinks = plan.sinks.iter().map(|sink| {
                Ok((
                    sink.name.clone(),
                    if options.dry_run {
                        Box::new(NoSink)
                    } else {
                        open_sink(sink, resources, ledger.as_deref(), afresh, report)?
                    },
                ))
            });
            Ok::<_, anyhow::Error>((sinks.collect::<Result<Vec<_>>>()?, ledger))
        })?;

        let resumes =
            !plan.sinks.iter().any(|sink| sink.target == Target::Records(Address::Standard));
        let mut sources = Vec::new();
        for (source, input) in inputs {
            let name = &source.name;
            let opened: Box<dyn Source> = match (input, ledger.clone().filter(|_| resumes)) {
                (Input::Files(files), Some(ledger)) => Box::new(files.resuming(ledger, name)),
                (Input::Files(files), None) => Box::new(files),
                (Input::Bitext(bitext), Some(ledger)) => Box::new(bitext.resuming(ledger, name)),
                (Input::Bitext(bitext), None) => Box::new(bitext),
                (Input::Matrix(matrix), ledger) => Box::new(matrix.source(name, ledger)),
                (Input::Topic(topic), _) => {
                    let group = match &ledger {
                        Some(ledger) => ledger.group(&format!("{name} {}", topic.name()))?,
                        None if options.dry_run => {
                            format!("sangam-dry-{}", sangam_mining::Id::unique())
                        }
                        None => format!("sangam-{}", plan.name),
                    };
                    Box::new(TopicSource::new(topic, &group, &source.kafka, options.until_idle)?)
                }
            };
            sources.push((name.clone(), opened));
        }
        if let (Some(retry), Some(ledger)) = (&options.retry, &ledger) {
            sources.push((String::new(), retry.source(ledger.clone(), plan.graph.names())));
        }
        Ok(Self { sources, sinks, ledger, endless: has_topic && !options.until_idle, resumes })
    }
}

impl Input<'_> {
    fn has(&self, file: &Path) -> bool {
        match self {
            Self::Files(files) => files.has(file),
            Self::Bitext(bitext) => bitext.has(file),
            Self::Matrix(_) | Self::Topic(_) => false,
        }
    }
}

fn inputs<'a>(plan: &'a Plan, given: &'a [Address]) -> Result<Vec<(&'a SourcePlan, Input<'a>)>> {
    let takes_given = |source: &SourcePlan| {
        !given.is_empty()
            && source.matrix.is_none()
            && (source.from.is_empty() || plan.sources.len() == 1)
    };
    ensure!(
        given.is_empty() || plan.sources.iter().any(takes_given),
        "every source has its `from`, so none takes the inputs on the command line"
    );
    let mut inputs = Vec::new();
    for source in &plan.sources {
        if let Some(matrix) = &source.matrix {
            inputs.push((source, Input::Matrix(matrix.clone())));
            continue;
        }
        let from = if takes_given(source) { given } else { &source.from };
        ensure!(
            !from.is_empty(),
            "source {} has no `from`, so name its input on the command line",
            source.name
        );
        inputs.push(match &source.bitext {
            Some(settings) => (source, Input::Bitext(Bitext::new(from, settings)?)),
            None => (source, Input::Files(Files::new(from, &source.layout)?)),
        });
        for address in from {
            if let Address::Topic(topic) = address {
                inputs.push((source, Input::Topic(topic)));
            }
        }
    }
    Ok(inputs)
}

fn open_ledger(
    plan: &Plan,
    resources: &Resources,
    from_start: bool,
    missing: &[&PathBuf],
) -> Result<Arc<Ledger>> {
    let store = Arc::new(Store::open(&plan.store)?);
    // With a language added, pages that were read before have more to give.
    let mined = plan.sinks.iter().filter_map(|sink| {
        if let Target::Mine { directions, .. } = &sink.target { Some(directions) } else { None }
    });
    let job: String = mined.flatten().map(|direction| format!("{direction} ")).collect();
    let mut ledger = Ledger::open(store, &plan.name, &job)?;
    // On a server, an output that was never written is a new host's, and the others' work stands.
    let mut is_deleted = !missing.is_empty() && matches!(plan.store, Location::Folder(_));
    for path in missing {
        is_deleted |= ledger.has_written(path)?;
    }
    if from_start || is_deleted {
        ledger.start_over()?;
    }
    let ledger = Arc::new(ledger);
    _ = resources.run.ledger.set(ledger.clone());
    Ok(ledger)
}

fn open_sink(
    sink: &SinkPlan,
    resources: &Resources,
    ledger: Option<&Ledger>,
    afresh: bool,
    report: &Arc<Report>,
) -> Result<Box<dyn Sink>> {
    Ok(match (&sink.target, ledger) {
        (Target::Records(Address::Standard), _) => Box::new(StdoutSink(sink.format)),
        (Target::Records(Address::Topic(topic)), _) => {
            Box::new(TopicSink(TopicWriter::new(topic, &sink.kafka, false)?))
        }
        (Target::Records(Address::Path(path)), Some(ledger)) => {
            Box::new(FileSink::open(path, sink.format, ledger, afresh)?)
        }
        (Target::Corpus(settings), Some(ledger)) => {
            Box::new(CorpusSink::open(settings, ledger, afresh)?)
        }
        (Target::Mine { directions, scope, model, device, early_exit, feed }, Some(ledger)) => {
            let mut job =
                Job { directions: directions.clone(), scope: scope.clone(), ..Job::default() };
            if let Some(topic) = feed {
                job.feed = Some(Box::new(TopicFeed(TopicWriter::new(topic, &sink.kafka, true)?)));
            }
            let encoder = resources.encoder(model, Task::Embed, *device)?;
            Box::new(MineSink::new(
                job,
                *early_exit,
                encoder,
                ledger.store.clone(),
                report.clone(),
            )?)
        }
        (_, None) => bail!("sink {} needs a store", sink.name),
    })
}
