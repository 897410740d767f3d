//! Runs `sangam` in a scratch folder, and a broker beside it.

mod broker;
mod browser;
mod llm;
mod qdrant;
mod site;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use broker::Broker;
pub use browser::Browser;
pub use llm::{KEY, Llm, Reply, Scripted};
pub use qdrant::Qdrant;
use serde_json::{Value, json};
pub use site::{MARKUP, Site, explored};
use tempfile::TempDir;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const CRAWL: &str = include_str!("../../examples/mine/crawl.jsonl");
pub const LANGS: &str = "--langs en,hi,ta,sw";

/// A working folder.
pub struct Desk {
    dir: TempDir,
    env: Vec<(String, String)>,
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

/// Killed when dropped.
pub struct Running {
    pub child: Child,
    log: PathBuf,
}

impl Desk {
    pub fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), env: Vec::new() }
    }

    /// The examples write into `$OUT`, which is this folder.
    pub fn for_recipes() -> Self {
        let desk = Self::new();
        let out = desk.path("");
        desk.env("OUT", out.to_str().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn append(&self, name: &str, content: &str) {
        File::options()
            .append(true)
            .open(self.path(name))
            .unwrap()
            .write_all(content.as_bytes())
            .unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `line` is split at spaces, and `$ROOT` in it is the checkout.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sangam"));
        command.args(line.split_whitespace().map(|word| word.replace("$ROOT", ROOT)));
        command.current_dir(self.dir.path()).envs(self.env.iter().cloned());
        command
    }

    fn run(&self, line: &str, stdin: &str, succeeds: bool) -> Output {
        self.write(".stdin", stdin);
        let output =
            self.command(line).stdin(File::open(self.path(".stdin")).unwrap()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.success(), succeeds, "sangam {line}\n{stderr}");
        Output { stdout, stderr }
    }

    pub fn ok(&self, line: &str) -> Output {
        self.run(line, "", true)
    }

    pub fn pipe(&self, stdin: &str, line: &str) -> Output {
        self.run(line, stdin, true)
    }

    /// Returns what it said.
    pub fn fails(&self, line: &str) -> String {
        self.run(line, "", false).stderr
    }

    /// With stdin and stdout as pipes.
    pub fn start(&self, line: &str) -> Running {
        let log = self.path(&format!(".log{}", fastrand::u32(..)));
        let mut command = self.command(line);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log).unwrap());
        Running { child: command.spawn().unwrap(), log }
    }

    /// The texts of the pairs that `sangam pairs` lists with these options.
    pub fn pairs(&self, options: &str) -> BTreeSet<(String, String)> {
        let pairs = self.ok(&format!("pairs --format jsonl {options}")).records();
        field(&pairs, "src_text").into_iter().zip(field(&pairs, "tgt_text")).collect()
    }

    pub fn rejects(&self) -> Vec<Value> {
        let mut rejects = self.ok("rejects --format jsonl").records();
        rejects.sort_by_key(|reject| reject["source"].to_string());
        rejects
    }
}

impl Output {
    pub fn records(&self) -> Vec<Value> {
        records(&self.stdout)
    }
}

impl Running {
    fn server(mut command: Command, dir: &Path) -> std::io::Result<Self> {
        let log = dir.join("log");
        command.current_dir(dir).stdout(File::create(&log)?).stderr(Stdio::null());
        Ok(Self { child: command.spawn()?, log })
    }

    pub fn assert_alive(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.log());
    }

    /// By SIGTERM. The deadline may cut it short, but nothing may fail.
    pub fn stop(mut self) {
        self.signal("TERM");
        assert!(matches!(self.child.wait().unwrap().code(), Some(0 | 143)), "{}", self.log());
    }

    pub fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("kill")
                .args(["-s", name, &self.child.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Closes stdin, and expects a good end.
    pub fn finish(mut self) -> String {
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
        self.log()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log().lines().rev().take(30).collect::<Vec<_>>().join("\n"));
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The deadline only keeps a broken test from hanging.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(240);
    while !holds() {
        assert!(Instant::now() < deadline, "never: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

pub fn records(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn field(records: &[Value], key: &str) -> Vec<String> {
    records.iter().map(|record| record[key].as_str().unwrap_or_default().to_owned()).collect()
}

/// A crawl event's line.
pub fn event(url: &str, lang: &str, fetched_at: &str, text: &str) -> String {
    format!("{}\n", json!({"url": url, "lang": lang, "fetched_at": fetched_at, "text": text}))
}

/// Four sentences each in English, Hindi and Tamil.
pub const NOTICE: [[&str; 4]; 3] = [
    [
        "The market opens early on Sundays.",
        "Boil the water before you drink it.",
        "The school has 240 pupils and nine teachers.",
        "The doctor comes to the village twice a month.",
    ],
    [
        "रविवार को बाज़ार जल्दी खुलता है।",
        "पानी पीने से पहले उसे उबाल लें।",
        "स्कूल में २४० विद्यार्थी और नौ शिक्षक हैं।",
        "डॉक्टर महीने में दो बार गाँव आते हैं।",
    ],
    [
        "ஞாயிற்றுக்கிழமைகளில் சந்தை சீக்கிரம் திறக்கும்.",
        "தண்ணீரைக் குடிப்பதற்கு முன் கொதிக்க வையுங்கள்.",
        "பள்ளியில் 240 மாணவர்களும் ஒன்பது ஆசிரியர்களும் உள்ளனர்.",
        "மருத்துவர் மாதம் இருமுறை கிராமத்திற்கு வருகிறார்.",
    ],
];

/// The first `count` lines of [`NOTICE`] in two of its languages.
pub fn notice_pairs(src: usize, tgt: usize, count: usize) -> BTreeSet<(String, String)> {
    (0..count).map(|line| (NOTICE[src][line].into(), NOTICE[tgt][line].into())).collect()
}

/// JSON Lines of documents with these texts.
pub fn documents(texts: impl IntoIterator<Item = impl ToString>) -> String {
    texts.into_iter().map(|text| format!("{}\n", json!({"text": text.to_string()}))).collect()
}

/// A pipeline that copies its input to `to`.
pub fn copy_to(to: &str) -> String {
    format!("[sources.in]\n[sinks.out]\ninputs = 'in'\nto = '{to}'\n")
}

/// The pairs of the example crawl, mined from a file in one run.
pub static EXAMPLE_PAIRS: LazyLock<BTreeSet<(String, String)>> = LazyLock::new(|| {
    let desk = Desk::new();
    desk.pipe(CRAWL, &format!("mine - {LANGS}"));
    desk.pairs("")
});

/// Makes a Rust plugin's folder, whose build reuses what the built-in plugins' build left.
pub fn rust_project(name: &str) -> Desk {
    let target = Path::new(env!("CARGO_BIN_EXE_sangam")).with_file_name("plugins");
    let desk = Desk::new().env("CARGO_TARGET_DIR", target.to_str().unwrap());
    desk.ok(&format!("plugin new {name}"));
    desk.with(&format!("{name}/Cargo.lock"), include_str!("../../Cargo.lock"))
}

pub fn build_plugin(name: &str, source: &str) -> Vec<u8> {
    let desk = rust_project(name).with(&format!("{name}/src/lib.rs"), source);
    desk.ok(&format!("plugin build {name}"));
    fs::read(desk.path(&format!("{name}/{name}.wasm"))).unwrap()
}

pub static UNRULY: LazyLock<Vec<u8>> =
    LazyLock::new(|| build_plugin("unruly", include_str!("../plugins/unruly.rs")));

pub const CLEAN_CRAWL: &str = include_str!("../../examples/clean/crawl.jsonl");

/// The paragraphs of that crawl's English article, and of its Hindi one.
pub fn articles() -> [Vec<String>; 2] {
    [0, 1].map(|at| {
        let html = field(&records(CLEAN_CRAWL), "html").remove(at);
        html.split("<p>")
            .skip(1)
            .take(5)
            .map(|rest| rest.split('<').next().unwrap().to_owned())
            .collect()
    })
}
