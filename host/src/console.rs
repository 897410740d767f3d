//! Everything that goes to stderr: log lines, and the progress line under them.

use std::io::Write;
use std::sync::{LazyLock, RwLock};

use indicatif::{ProgressBar, ProgressStyle};
use log::{Level, LevelFilter, Metadata, Record};

/// Values from the environment, longest first, each with the `${NAME}` to show instead.
static SECRETS: RwLock<Vec<(String, String)>> = RwLock::new(Vec::new());
/// Draws nothing until it has a message, nor when stderr is no terminal.
static PROGRESS: LazyLock<ProgressBar> = LazyLock::new(|| {
    ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{wide_msg}").expect("a valid template"))
});

struct Logger {
    verbose: bool,
    format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn install(verbose: bool, format: LogFormat) {
    if format == LogFormat::Json {
        PROGRESS.set_draw_target(indicatif::ProgressDrawTarget::hidden());
    }
    log::set_boxed_logger(Box::new(Logger { verbose, format })).expect("installed once");
    log::set_max_level(if verbose { LevelFilter::Debug } else { LevelFilter::Info });
}

/// Keeps `value` out of all that is logged from now on.
pub fn add_secret(name: &str, value: &str) {
    // Hiding "1" or "hi" would garble every line, and no secret is so short.
    if value.len() >= 4 {
        let mut secrets = SECRETS.write().expect("no panic");
        let quoted = format!("{value:?}");
        secrets.extend(
            [value, &quoted[1..quoted.len() - 1]]
                .map(|form| (form.to_owned(), format!("${{{name}}}"))),
        );
        secrets.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    }
}

pub fn redact(text: &str) -> String {
    SECRETS
        .read()
        .expect("no panic")
        .iter()
        .fold(text.to_owned(), |text, (value, name)| text.replace(value, name))
}

/// Crawled text on one line, with no power over the terminal.
pub fn printable(text: &str) -> String {
    text.replace(
        |char: char| {
            char.is_control() || matches!(char, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        },
        " ",
    )
}

pub fn has_progress_line() -> bool {
    !PROGRESS.is_hidden()
}

pub fn show_progress(line: Option<String>) {
    match line {
        Some(line) => PROGRESS.set_message(line),
        None => PROGRESS.finish_and_clear(),
    }
}

impl log::Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        // Libraries' troubles reach the user as our own errors, in plainer words.
        let target = metadata.target();
        target.starts_with("sangam")
            || (self.verbose && metadata.level() <= Level::Warn && !target.ends_with("::flags"))
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let prefix = match record.level() {
                Level::Error => "error: ",
                Level::Warn => "warning: ",
                _ => "",
            };
            let lines: Vec<String> =
                redact(&record.args().to_string()).lines().map(printable).collect();
            let line = match self.format {
                LogFormat::Text => format!("{prefix}{}\n", lines.join("\n")),
                LogFormat::Json => {
                    let (time, level) =
                        (jiff::Timestamp::now(), record.level().as_str().to_lowercase());
                    format!(
                        "{}\n",
                        serde_json::json!({"time": time, "level": level, "message": lines.join("\n")})
                    )
                }
            };
            PROGRESS.suspend(|| _ = std::io::stderr().write_all(line.as_bytes()));
        }
    }

    fn flush(&self) {}
}
