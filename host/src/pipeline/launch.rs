//! Opens a plan's store, sources and sinks, and sees its run through.

use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use crossbeam_channel::{RecvTimeoutError, bounded};
use sangam_store::Store;

use super::check::{SinkPlan, SourcePlan, Target};
use super::engine::Engine;
use super::graph::{Graph, PLUGIN_FAILED};
use super::{Ledger, Plan, Resources, Spec};
use crate::kafka::{TopicSource, TopicWriter};
use crate::report::Report;
use crate::sink::{FileSink, MineSink, Sink, StdoutSink, TopicSink};
use crate::source::{Address, Files, Retry, Source};
use crate::{console, signals};

/// How often progress is logged where there is no terminal to show it on.
const LOG_EVERY: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Options {
    /// Take the place of the one source's `from`, or fill those that have none.
    pub inputs: Vec<Address>,
    /// Without a store, rejects are logged, and every run reads its files from the start.
    pub storeless: bool,
    pub until_idle: bool,
    pub from_start: bool,
    /// The pipeline's file, to read again on SIGHUP.
    pub reload: Option<PathBuf>,
    /// Feed in what was set aside, instead of reading the sources.
    pub retry: Option<Retry>,
}

pub fn launch(plan: Plan, resources: &Arc<Resources>, options: Options) -> Result<()> {
    let report = Arc::new(Report::new());
    let inputs = if options.retry.is_some() { Vec::new() } else { inputs(&plan, &options.inputs)? };
    let has_topic =
        inputs.iter().flat_map(|(_, from, _)| *from).any(|from| matches!(from, Address::Topic(_)));
    let endless = has_topic && !options.until_idle;
    let outputs: Vec<&PathBuf> = plan
        .sinks
        .iter()
        .filter_map(|sink| {
            if let Target::Records(Address::Path(path)) = &sink.target { Some(path) } else { None }
        })
        .collect();
    for output in &outputs {
        ensure!(
            !inputs.iter().any(|(.., files)| files.has(output)),
            "{} is both an input and an output",
            output.display()
        );
    }
    // Whoever deleted all of a pipeline's output wants it made again. With a topic, that is
    // more likely the rotation of a log.
    let afresh = options.from_start
        || (outputs.len() == plan.sinks.len()
            && !has_topic
            && options.retry.is_none()
            && outputs.iter().all(|path| !path.exists()));

    let (sinks, ledger) = thread::scope(|scope| {
        // The encoder takes longest, so it loads meanwhile. `open_sink` meets any error again.
        for sink in &plan.sinks {
            if let Target::Mine { model, device, .. } = &sink.target {
                scope.spawn(|| resources.encoder(model, *device));
            }
        }
        let ledger =
            (!options.storeless).then(|| open_ledger(&plan, resources, afresh)).transpose()?;
        let sinks = plan.sinks.iter().map(|sink| {
            Ok((sink.name.clone(), open_sink(sink, resources, ledger.as_deref(), afresh, &report)?))
        });
        Ok::<_, anyhow::Error>((sinks.collect::<Result<Vec<_>>>()?, ledger))
    })?;

    let mut sources: Vec<(String, Box<dyn Source>)> = Vec::new();
    // What went to stdout is gone, so such a pipeline reads its files anew each time.
    let resumes = !plan.sinks.iter().any(|sink| sink.target == Target::Records(Address::Standard));
    for (source, from, files) in inputs {
        let files = match ledger.clone().filter(|_| resumes) {
            Some(ledger) => files.resuming(ledger, &source.name),
            None => files,
        };
        sources.push((source.name.clone(), Box::new(files)));
        for address in from {
            if let Address::Topic(topic) = address {
                let group =
                    ledger.as_ref().map_or(Ok(format!("sangam-{}", plan.name)), |ledger| {
                        ledger.group(&format!("{} {}", source.name, topic.name()))
                    })?;
                sources.push((
                    source.name.clone(),
                    Box::new(TopicSource::new(topic, &group, &source.kafka, options.until_idle)?),
                ));
            }
        }
    }
    if let (Some(retry), Some(ledger)) = (&options.retry, &ledger) {
        sources.push((String::new(), retry.source(ledger.clone(), plan.graph.names())));
    }

    signals::listen(options.reload.is_some())?;
    let graph = Arc::new(RwLock::new(Arc::new(plan.graph)));
    let engine = Engine {
        graph: graph.clone(),
        workers: plan.workers,
        sinks,
        ledger,
        report: report.clone(),
    };
    log::debug!("started in {:.2?}", report.elapsed());
    let (running, finished) = bounded::<()>(0);
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            let mut logged = (Instant::now(), 0);
            while finished.recv_timeout(Duration::from_millis(200))
                == Err(RecvTimeoutError::Timeout)
            {
                let read = report.tally().read;
                if console::has_progress_line() && resumes {
                    console::show_progress(Some(report.progress()));
                } else if logged.0.elapsed() >= LOG_EVERY && logged.1 != read {
                    log::info!("{}", report.progress());
                    logged = (Instant::now(), read);
                }
                if let Some(file) =
                    options.reload.as_ref().filter(|_| signals::take_reload_request())
                {
                    match reload(file, resources, &plan.sources, &plan.sinks) {
                        Ok(new) => {
                            *graph.write().expect("no panic") = Arc::new(new);
                            log::info!("reloaded {}", file.display());
                        }
                        Err(error) => {
                            log::error!("not reloaded, so the old pipeline runs on: {error:#}")
                        }
                    }
                }
            }
        });
        let _running = running;
        engine.run(sources)
    });
    console::show_progress(None);
    outcome?;
    finish(&engine, endless)
}

fn inputs<'a>(
    plan: &'a Plan,
    given: &'a [Address],
) -> Result<Vec<(&'a SourcePlan, &'a [Address], Files)>> {
    let takes_given = |source: &SourcePlan| {
        !given.is_empty() && (source.from.is_empty() || plan.sources.len() == 1)
    };
    ensure!(
        given.is_empty() || plan.sources.iter().any(takes_given),
        "every source has its `from`, so none takes the inputs on the command line"
    );
    let open = |source: &'a SourcePlan| {
        let from = if takes_given(source) { given } else { &source.from };
        ensure!(
            !from.is_empty(),
            "source {} has no `from`, so name its input on the command line",
            source.name
        );
        Ok((source, from, Files::new(from)?))
    };
    plan.sources.iter().map(open).collect()
}

fn open_ledger(plan: &Plan, resources: &Resources, from_start: bool) -> Result<Arc<Ledger>> {
    let store = Arc::new(Store::open(&plan.store)?);
    _ = resources.store.set(store.clone());
    // With a language added, pages that were read before have more to give.
    let mined = plan.sinks.iter().filter_map(|sink| {
        if let Target::Mine { directions, .. } = &sink.target { Some(directions) } else { None }
    });
    let job: String =
        mined.flatten().map(|direction| format!("{}-{} ", direction.src, direction.tgt)).collect();
    Ok(Arc::new(Ledger::open(store, &plan.name, &job, from_start)?))
}

fn open_sink(
    sink: &SinkPlan,
    resources: &Resources,
    ledger: Option<&Ledger>,
    afresh: bool,
    report: &Arc<Report>,
) -> Result<Box<dyn Sink>> {
    Ok(match (&sink.target, ledger) {
        (Target::Records(Address::Standard), _) => Box::new(StdoutSink),
        (Target::Records(Address::Topic(topic)), _) => {
            Box::new(TopicSink(TopicWriter::new(topic, &sink.kafka, false)?))
        }
        (Target::Records(Address::Path(path)), Some(ledger)) => {
            Box::new(FileSink::open(path, ledger, afresh)?)
        }
        (Target::Mine { directions, model, device, feed }, Some(ledger)) => {
            let feed = feed
                .as_ref()
                .map(|topic| TopicWriter::new(topic, &sink.kafka, true))
                .transpose()?;
            Box::new(MineSink::new(
                directions.clone(),
                resources.encoder(model, *device)?,
                ledger.store.clone(),
                feed,
                report.clone(),
            )?)
        }
        (_, None) => bail!("sink {} needs a store", sink.name),
    })
}

fn reload(
    file: &std::path::Path,
    resources: &Arc<Resources>,
    sources: &[SourcePlan],
    sinks: &[SinkPlan],
) -> Result<Graph> {
    let plan = super::check(Spec::read(file)?, resources)?;
    ensure!(
        plan.sources == sources && plan.sinks == sinks,
        "its sources or sinks have changed, which takes a restart"
    );
    Ok(plan.graph)
}

fn finish(engine: &Engine, endless: bool) -> Result<()> {
    for (_, sink) in &engine.sinks {
        let notes = sink.finish()?;
        engine.ledger.iter().try_for_each(|ledger| ledger.save(&notes))?;
    }
    let summary = engine.report.summary();
    let tally = engine.report.tally();
    let is_filter = engine.ledger.is_none() && tally.written.contains_key("stdout");
    if !is_filter || tally.rejected() > 0 {
        log::info!("{summary}");
    }
    if signals::stop_requested() && !endless {
        signals::note_cut_short();
    }
    let is_fault = |reason: &String| {
        reason == PLUGIN_FAILED || reason.starts_with("invalid_") || reason == "damaged_file"
    };
    if let Some(fault) = tally.first_fault.as_ref() {
        let all_faults =
            tally.written.is_empty() && tally.rejects.keys().all(|(_, reason, _)| is_fault(reason));
        ensure!(!all_faults, "no record got through. The first: {fault}");
    }
    if engine.ledger.is_some() && tally.rejected() > 0 {
        log::info!("`sangam rejects --list` shows what was set aside");
    }
    Ok(())
}
