//! Sees a plan's run through: progress, reloads and the closing summary.

use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_channel::{RecvTimeoutError, bounded};

use super::check::{SinkPlan, SourcePlan, Target};
use super::ends::Ends;
use super::engine::Engine;
use super::graph::Graph;
use super::{Plan, Resources, Spec};
use crate::endpoint::BudgetSpent;
use crate::report::Report;
use crate::source::{Address, Retry};
use crate::web::{Explorer, Node, Pipeline, Site};
use crate::{console, signals, telemetry};

/// How often progress is logged where there is no terminal to show it on.
const LOG_EVERY: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Options {
    /// Take the place of the one source's `from`, or fill those that have none.
    pub inputs: Vec<Address>,
    /// Without a store, rejects are logged, and every run reads its files from the start.
    pub storeless: bool,
    pub until_idle: bool,
    /// Show the prompts. Nothing is sent, written or saved.
    pub dry_run: bool,
    pub from_start: bool,
    /// The pipeline's file, to read again on SIGHUP.
    pub reload: Option<PathBuf>,
    /// Feed in what was set aside, instead of reading the sources.
    pub retry: Option<Retry>,
}

pub fn launch(plan: Plan, resources: &Arc<Resources>, options: Options) -> Result<()> {
    let report = Arc::new(Report::new());
    resources.run.is_dry.store(options.dry_run, std::sync::atomic::Ordering::SeqCst);
    let Ends { sources, sinks, ledger, endless, resumes } =
        Ends::open(&plan, resources, &options, &report)?;

    if let Some(site) = Site::reserved() {
        ensure!(ledger.is_some(), "--serve shows a store, and a dry run has none");
        site.serve(explorer(&plan)?);
    }
    signals::listen(options.reload.is_some())?;
    let graph = Arc::new(RwLock::new(Arc::new(plan.graph)));
    let engine = Engine {
        name: plan.name.into(),
        graph: graph.clone(),
        workers: plan.workers,
        batch_bytes: plan.batch_bytes,
        sinks,
        ledger,
        report: report.clone(),
    };
    telemetry::note_started();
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
    let spent = match outcome {
        Err(error) if error.is::<BudgetSpent>() => Some(error.root_cause().to_string()),
        outcome => outcome.map(|()| None)?,
    };
    let mut lines =
        resources.endpoints().iter().map(|own| own.close()).collect::<Result<Vec<_>>>()?;
    if !options.dry_run {
        finish(&engine, endless)?;
        lines.splice(..0, resources.tallies.lines());
    }
    lines.into_iter().chain(spent).for_each(|line| log::info!("{line}"));
    Ok(())
}

fn explorer(plan: &Plan) -> Result<Explorer> {
    let sources = plan.sources.iter().map(|source| (&source.name, None));
    let stages = plan.graph.stages.iter().map(|stage| (&stage.name, Some(&stage.tap)));
    let sinks = plan.graph.sinks.iter().map(|(name, tap)| (name, Some(tap)));
    let nodes = sources.chain(stages).chain(sinks).map(|(name, tap)| Node {
        name: name.clone(),
        inputs: tap.iter().flat_map(|tap| tap.inputs.as_slice()).cloned().collect(),
        ..Node::default()
    });
    let pipeline =
        Pipeline { name: plan.name.clone(), nodes: nodes.collect(), lag: Default::default() };
    let files = plan.sinks.iter().filter_map(|sink| match &sink.target {
        Target::Records(Address::Path(path)) => Some(path.clone()),
        _ => None,
    });
    Explorer::of_run(&plan.store, pipeline, files.collect())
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
    if let Some(fault) = &tally.first_fault {
        ensure!(
            tally.faults < tally.rejected() || !tally.written.is_empty(),
            "no record got through. The first: {fault}"
        );
    }
    if engine.ledger.is_some() && tally.rejected() > 0 {
        log::info!("`sangam rejects --list` shows what was set aside");
    }
    Ok(())
}
